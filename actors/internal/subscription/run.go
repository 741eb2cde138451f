package subscription

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/resources/eventstore"
)

// Run is one term as a subscription's runner, and its [intake.Reader].
type Run struct {
	// Owner is what the store knows this term by.
	Owner string
	// From is the checkpoint at which the term began.
	From eventstore.Position
	// End ends the term.
	End context.CancelFunc

	sub    *Subscription
	ctx    context.Context
	until  atomic.Pointer[time.Time] // when the claim may have lapsed; nil if there is none
	follow follower
	nudged chan struct{}       // there may be more to read
	over   chan struct{}       // closed once the claim has been let go
	read   eventstore.Position // Fetch's own, with page
	page   int
	saved  eventstore.Position // Settle's own

	mu     sync.Mutex
	window []slot // from the first entry that is not done
	first  int64  // its offset
	done   eventstore.Position
	moved  chan struct{}
	left   map[string]bool // keys whose backlog a stop leaves to the next runner
}

type slot struct {
	entry                *eventstore.Entry   // nil once it is done
	position             eventstore.Position // the checkpoint once it and all before it are
	wanted, aside, begun bool
}

const (
	firstPage   = 64
	largestPage = 2048
	pageBytes   = 2 << 20
	// longestWindow bounds the entries that may finish beyond one that has not. They are kept
	// track of, and a successor handles them again.
	longestWindow = 1 << 18
)

func newRun(ctx context.Context, s *Subscription, owner string) *Run {
	r := &Run{Owner: owner, sub: s, page: firstPage, first: s.offsets.Load(), left: map[string]bool{}}
	r.nudged, r.over = make(chan struct{}, 1), make(chan struct{})
	r.ctx, r.End = context.WithCancel(ctx)
	r.follow.sub = s
	return r
}

// Holds keeps a runner that was paused past its claim from starting anything, and one that is
// stopping from working through the backlog in its mailboxes.
func (r *Run) Holds(record *intake.Record) bool {
	if !r.live() {
		return false
	}
	if !r.sub.stopping() || r.sub.cfg.LeavesNoGaps {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.slot(record.Offset); s != nil && !s.begun && !r.left[record.Key] && isBacklog(s.entry.Record) {
		r.left[record.Key] = true
	}
	return !r.left[record.Key]
}

// suspended reports whether a stop has ended the run's progress.
func (r *Run) suspended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sub.stopping() && (len(r.left) > 0 || r.follow.gaveUp())
}

// pause waits for a local append, or until it is time to look for other processes'.
func (r *Run) pause(ctx context.Context) {
	select {
	case <-r.nudged:
	case <-time.After(Poll):
	case <-ctx.Done():
	}
}

// Fetch implements [intake.Reader].
func (r *Run) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	stopping, blocked := r.sub.stopping(), r.windowIsFull()
	if stopping && blocked {
		r.follow.close()
	}
	if blocked || stopping && !r.follow.due(ctx, r.read) {
		r.pause(ctx)
		return nil, nil
	}
	limit := min(r.page, room.Records)
	entries, err := r.sub.cfg.Store.ReadLog(ctx, r.read, limit)
	if r.follow.saw(entries, len(entries) == limit, err); err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		r.pause(ctx)
		return nil, nil
	}
	return r.take(entries), nil
}

// take puts entries in the window, and returns their records.
func (r *Run) take(entries []eventstore.Entry) []intake.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	records := make([]intake.Record, 0, len(entries))
	add := func(key string, s slot) {
		r.window = append(r.window, s)
		records = append(records, intake.Record{Key: key, Value: s.entry.Body, Stream: "log", Ref: string(s.entry.Position), Offset: r.sub.offsets.Add(1) - 1})
	}
	cfg, bytes := &r.sub.cfg, 0
	for i := range entries {
		e := &entries[i]
		key := cfg.Key(e.Stream)
		if cfg.Aside != nil && cfg.Aside(e.Stream) {
			add(fitKey("(aside) "+key), slot{entry: e, position: r.read, wanted: true, aside: true})
		}
		add(cmp.Or(key, "(other streams)"), slot{entry: e, position: e.Position, wanted: key != ""})
		r.read = e.Position
		bytes += len(e.Body)
	}
	r.page = min(max(len(entries)*pageBytes/max(bytes, 1), 1), 4*r.page, largestPage)
	return records
}

func (r *Run) windowIsFull() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.window) >= longestWindow
}

// slot returns the place of an entry that is not done, or nil. The caller holds the lock.
func (r *Run) slot(offset int64) *slot {
	if i := offset - r.first; i >= 0 && i < int64(len(r.window)) && r.window[i].entry != nil {
		return &r.window[i]
	}
	return nil
}

func (r *Run) item(offset int64) (Item, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.slot(offset)
	if s == nil {
		return Item{}, false
	}
	s.begun = true
	return Item{*s.entry, r, s.wanted, s.aside}, true
}

// Settle implements [intake.Reader]. The checkpoint never passes an entry that is not done.
func (r *Run) Settle(ctx context.Context, batch *intake.Batch) error {
	cfg := r.sub.cfg
	done := r.advance(batch.Done)
	if cfg.Private || cfg.SavesItself || done == r.saved {
		return nil
	}
	err := cfg.Store.SaveCheckpoint(ctx, cfg.Name, r.Owner, done)
	if errors.Is(err, eventstore.ErrClaimed) {
		return fmt.Errorf("%w: %w", intake.ErrTermOver, err)
	}
	if err == nil {
		r.saved = done
	}
	return err
}

func (r *Run) advance(done []*intake.Record) eventstore.Position {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range done {
		if s := r.slot(record.Offset); s != nil { // a batch is offered again after an error
			s.entry = nil
		}
	}
	for len(r.window) > 0 && r.window[0].entry == nil {
		r.done, r.window = r.window[0].position, r.window[1:]
		r.first++
	}
	if r.moved != nil {
		close(r.moved)
		r.moved = nil
	}
	return r.done
}

func (r *Run) progress() (eventstore.Position, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.moved == nil {
		r.moved = make(chan struct{})
	}
	return r.done, r.moved
}
