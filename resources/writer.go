package resources

import (
	"container/list"
	"context"
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/telemetry"
	"github.com/lull-go/lull/supervisor"
)

// WriterConfig describes a [Writer]. Only Write is required.
type WriterConfig[T any] struct {
	// Write stores a batch. It sets results[i] for an item that fails alone, or returns an error
	// for all the others too. That error counts as [ErrOutcomeUnknown] unless it matches
	// [ErrNotWritten]. Both slices are reused.
	Write func(ctx context.Context, batch []T, results []error) error
	// Size returns an item's size in bytes. Without it, only counts are bounded.
	Size func(T) int
	// Key returns what must stay in order when there are several lanes.
	Key func(T) string
	// Lanes is how many batches may be in flight. More than one needs Key. Default 1.
	Lanes int
	// MaxItems bounds a batch. Default 1,024.
	MaxItems int
	// MaxBytes bounds a batch, and so an item. Default 4 MiB.
	MaxBytes int
	// MaxPending bounds the items waiting or in flight. Default 65,536.
	MaxPending int
	// MaxPendingBytes bounds their size. Default 64 MiB, or MaxBytes if that is larger.
	MaxPendingBytes int
	// Timeout bounds one call of Write. Default 30 s.
	Timeout time.Duration
}

func (c WriterConfig[T]) resolve() (WriterConfig[T], error) {
	var check settings.Check
	settings.Default(&check, "Lanes", &c.Lanes, 1)
	settings.Default(&check, "MaxItems", &c.MaxItems, 1024)
	settings.Default(&check, "MaxBytes", &c.MaxBytes, 4<<20)
	settings.Default(&check, "MaxPending", &c.MaxPending, 1<<16)
	settings.Default(&check, "MaxPendingBytes", &c.MaxPendingBytes, max(64<<20, c.MaxBytes))
	settings.Default(&check, "Timeout", &c.Timeout, 30*time.Second)
	check.Require(c.Write != nil, "Write is nil")
	check.Require(c.Lanes == 1 || c.Key != nil, "Lanes is %d, which needs Key", c.Lanes)
	check.Require(c.MaxBytes <= c.MaxPendingBytes, "MaxBytes is %d: it must not exceed MaxPendingBytes, %d", c.MaxBytes, c.MaxPendingBytes)
	return c, check.Err()
}

// Writer joins the writes of many callers into batches. It sends at once when it is idle, and
// batches what arrives while a write is in flight, so a lone write waits for no timer. It keeps
// one key's items in order and goes on after a failed batch. It is safe for concurrent use.
//
// A writer takes items from start-up until its flush, which comes after every component has
// stopped. A force fails the items that it has not written.
type Writer[T any] struct {
	cfg    WriterConfig[T]
	name   string
	root   *supervisor.Root
	seed   maphash.Seed
	ctx    context.Context // of every batch
	cancel context.CancelFunc
	spare  sync.Pool // of *pending[T], for Write

	telemetry *telemetry.Writer // or nil

	mu           sync.Mutex
	refusal      error // why items are refused, or nil
	lanes        []lane[T]
	count, bytes int
	waiters      list.List // of waiter[T]
	dropped      error     // the first failure, during the stop, that nobody was told of
}

// NewWriter registers a writer with the root's resource actor. Create it after the client that it
// writes to.
func NewWriter[T any](root *supervisor.Root, name string, cfg WriterConfig[T]) *Writer[T] {
	cfg, invalid := cfg.resolve()
	w := &Writer[T]{cfg: cfg, name: name, root: root, seed: maphash.MakeSeed(), refusal: supervisor.ErrNotStarted}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.lanes = make([]lane[T], cfg.Lanes)
	w.telemetry = host.Telemetry(root).Writer(name, func() int {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.count
	})
	Add(root, Resource{
		Name:     name,
		Validate: func() error { return invalid },
		Open:     w.open,
		Flush:    w.flush,
		Abort:    w.abort,
		Close:    func(ctx context.Context) error { w.abort(ctx); return nil },
	})
	return w
}

// Write returns once the item is stored, with the item's own result. If ctx ends first the error
// says whether it had been sent. The writer may go on reading the item after that.
func (w *Writer[T]) Write(ctx context.Context, item T) error {
	p, ok := w.spare.Get().(*pending[T])
	if !ok {
		p = &pending[T]{result: make(chan error, 1)}
	}
	p.item, p.state = item, queued
	if err := w.enqueue(ctx, p, true); err != nil {
		return err
	}
	select {
	case err := <-p.result:
		if w.ctx.Err() == nil { // after an abort, its lane may still hold it
			*p = pending[T]{result: p.result}
			w.spare.Put(p)
		}
		return err
	case <-ctx.Done():
	}
	w.mu.Lock()
	fate := p.withdraw()
	w.mu.Unlock()
	if fate == nil {
		return <-p.result
	}
	return w.failure(fate, context.Cause(ctx))
}

// Submit queues an item, waiting only for room. If it returns nil, done gets the item's result, on
// a goroutine that it must not block. With a nil done a failure is logged, and fails the stop if it
// comes during one.
func (w *Writer[T]) Submit(ctx context.Context, item T, done func(error)) error {
	return w.enqueue(ctx, &pending[T]{item: item, done: done}, true)
}

// TrySubmit is Submit, but returns [ErrFull] rather than wait.
func (w *Writer[T]) TrySubmit(item T, done func(error)) error {
	return w.enqueue(context.Background(), &pending[T]{item: item, done: done}, false)
}

func (w *Writer[T]) enqueue(ctx context.Context, p *pending[T], wait bool) error {
	if ctx.Err() != nil {
		return w.failure(ErrNotWritten, context.Cause(ctx))
	}
	if w.cfg.Size != nil {
		if p.size = w.cfg.Size(p.item); p.size > w.cfg.MaxBytes {
			return w.failure(ErrNotWritten, fmt.Errorf("%w: the item has %d bytes and the limit is %d", ErrTooLarge, p.size, w.cfg.MaxBytes))
		}
	}
	l := &w.lanes[0]
	if len(w.lanes) > 1 && w.cfg.Key != nil {
		l = &w.lanes[maphash.String(w.seed, w.cfg.Key(p.item))%uint64(len(w.lanes))]
	}
	if err := w.enter(ctx, p, l, wait); err != nil {
		return w.failure(ErrNotWritten, err)
	}
	return nil
}

func (w *Writer[T]) failure(fate, cause error) error { return &writeError{w.name, fate, cause} }
