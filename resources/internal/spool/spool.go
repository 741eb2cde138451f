// Package spool is the buffer behind CloudWatch's logs and metrics. Unlike a [resources.Writer] it
// never makes a caller wait: it sends on a timer, keeps what it could not send, and drops the oldest
// items when it is full.
package spool

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/supervisor"
)

// Spool takes items from its creation until its last flush begins. It is safe for concurrent use.
type Spool[T any] struct {
	name    string
	cfg     buffering.Config
	limits  Limits[T]
	invalid error

	life      context.Context // of every request
	end       context.CancelCauseFunc
	periodic  context.Context // of those before the last flush
	interrupt context.CancelFunc
	crowded   chan struct{} // asks for a flush ahead of the timer
	closing   chan struct{} // closed, under mu, when no more items are taken
	done      chan struct{} // closed once result is set
	result    buffering.Result
	sender    sync.WaitGroup

	mu            sync.Mutex
	root          *supervisor.Root // with sink, constant once the sender or the last flush has begun
	sink          Sink[T]
	queue         []T // oldest first, without the batch in flight
	bytes         int
	sent, dropped int
}

// New returns a spool that only buffers. Check holds the caller's mistakes, and gains cfg's.
func New[T any](name string, cfg buffering.Config, limits Limits[T], check *settings.Check) *Spool[T] {
	s := &Spool[T]{
		name: name, cfg: resolve(check, cfg, limits.Bytes), limits: limits,
		crowded: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	s.invalid = check.Err()
	s.life, s.end = context.WithCancelCause(context.Background())
	s.periodic, s.interrupt = context.WithCancel(s.life)
	return s
}

// Attach registers the spool with the root, which sends its items to sink. Invalid is the mistake
// in the sink, if any.
func (s *Spool[T]) Attach(root *supervisor.Root, sink Sink[T], invalid error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.root != nil || s.closed() {
		resources.Add(root, resources.Resource{Name: s.name, Validate: func() error {
			return errors.New("it is closed or attached already: make a new one for each runtime")
		}})
		return
	}
	var check settings.Check
	check.Add("", s.invalid)
	check.Add("", invalid)
	s.root, s.sink, s.invalid = root, sink, check.Err()
	resources.Add(root, resources.Resource{
		Name: s.name, Telemetry: true, Validate: check.Err, Open: s.open,
		Flush: func(ctx context.Context) error { s.finishWithin(ctx, errTimeout); return nil },
		Abort: func(ctx context.Context) { s.finishWithin(ctx, errForced) },
		Close: func(ctx context.Context) error { s.finishWithin(ctx, errTimeout); return s.verdict() },
	})
}

// Add queues an item. It reports false once the last flush has begun.
func (s *Spool[T]) Add(item T) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed() {
		return false
	}
	s.queue = append(s.queue, item)
	s.bytes += s.limits.Size(item)
	s.trim()
	if len(s.queue) >= min(s.limits.Items, s.cfg.MaxPending/2) || s.bytes >= min(s.limits.Bytes, s.cfg.MaxPendingBytes/2) {
		select {
		case s.crowded <- struct{}{}:
		default:
		}
	}
	return true
}

func (s *Spool[T]) closed() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}

func (s *Spool[T]) counts() buffering.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return buffering.Result{Sent: s.sent, Pending: len(s.queue), Dropped: s.dropped}
}

// take removes the next batch from the queue.
func (s *Spool[T]) take() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for bytes := 0; n < min(len(s.queue), s.limits.Items); n++ {
		if bytes += s.limits.Size(s.queue[n]); bytes > s.limits.Bytes {
			break
		}
	}
	if n > 0 && s.limits.Cut != nil {
		n = s.limits.Cut(s.queue[:n])
	}
	batch := slices.Clone(s.queue[:n])
	s.remove(n)
	return batch
}

func (s *Spool[T]) putBack(batch []T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range batch {
		s.bytes += s.limits.Size(item)
	}
	s.queue = slices.Insert(s.queue, 0, batch...)
	s.trim()
}

func (s *Spool[T]) settle(sent, refused int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent += sent
	s.dropped += refused
}

// trim drops the oldest items, as the newest say most about a failure. The caller holds the lock.
func (s *Spool[T]) trim() {
	for len(s.queue) > s.cfg.MaxPending || s.bytes > s.cfg.MaxPendingBytes {
		s.remove(1)
		s.dropped++
	}
}

// remove forgets the n oldest items. The caller holds the lock.
func (s *Spool[T]) remove(n int) {
	for _, item := range s.queue[:n] {
		s.bytes -= s.limits.Size(item)
	}
	clear(s.queue[:n])
	s.queue = s.queue[n:]
}
