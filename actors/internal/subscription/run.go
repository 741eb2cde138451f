package subscription

import (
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
	read   eventstore.Position // Fetch's own, with page
	page   int
	saved  eventstore.Position // Settle's own

	mu     sync.Mutex
	window []slot // from the first entry that is not done
	first  int64  // its offset
	done   eventstore.Position
	moved  chan struct{}
}

type slot struct {
	entry        *eventstore.Entry // nil once it has ended
	position     eventstore.Position
	wanted, done bool
}

const (
	firstPage   = 64
	largestPage = 2048
	pageBytes   = 2 << 20
	// longestWindow bounds the entries that may finish beyond one that has not. They are kept
	// track of, and a successor handles them again.
	longestWindow = 1 << 18
	callTimeout   = 10 * time.Second
)

func newRun(ctx context.Context, s *Subscription, owner string) *Run {
	r := &Run{Owner: owner, sub: s, page: firstPage, first: s.offsets.Load()}
	r.ctx, r.End = context.WithCancel(ctx)
	r.follow = follower{sub: s, nudged: make(chan struct{}, 1)}
	return r
}

// claim takes the claim and renews it until release, which lets it go. Farewell bounds all but the
// first of those calls.
func (r *Run) claim(ctx, farewell context.Context) (release func(), err error) {
	if r.From, err = r.renew(ctx, Term); err != nil {
		return nil, err
	}
	r.read, r.saved, r.done = r.From, r.From, r.From
	renewing, stop := context.WithCancel(farewell)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for {
			select {
			case <-renewing.Done():
				return
			case <-time.After(Term / 5):
			}
			// Once the claim may have lapsed another runner may have come and gone, so it is over.
			if _, err := r.renew(renewing, Term); errors.Is(err, eventstore.ErrClaimed) || !r.claimed() {
				r.End()
				return
			}
		}
	})
	return func() {
		stop()
		renewer.Wait()
		if r.claimed() {
			_, _ = r.renew(farewell, 0) // if this fails, the claim lapses
		}
	}, nil
}

func (r *Run) renew(ctx context.Context, term time.Duration) (eventstore.Position, error) {
	ctx, cancel := context.WithTimeout(ctx, Term/2)
	defer cancel()
	until := time.Now().Add(term)
	at, err := r.sub.cfg.Store.Claim(ctx, r.sub.cfg.Name, r.Owner, term)
	if err == nil && r.claimed() {
		r.until.Store(&until)
	}
	return at, err
}

func (r *Run) claimed() bool {
	until := r.until.Load()
	return until == nil || time.Now().Before(*until)
}

// Holds keeps a runner that was paused past its claim from starting anything.
func (r *Run) Holds(*intake.Record) bool { return r.ctx.Err() == nil && r.claimed() }

// Fetch implements [intake.Reader].
func (r *Run) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	if !r.follow.await(ctx, r.read, r.windowIsFull()) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	limit := min(r.page, room.Records)
	entries, err := r.sub.cfg.Store.ReadLog(ctx, r.read, limit)
	r.follow.saw(entries, len(entries) == limit, err)
	r.sub.settle()
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	r.read = entries[len(entries)-1].Position

	r.mu.Lock()
	defer r.mu.Unlock()
	records := make([]intake.Record, len(entries))
	bytes := 0
	for i := range entries {
		e := &entries[i]
		key := r.sub.cfg.Key(e.Stream)
		r.window = append(r.window, slot{entry: e, position: e.Position, wanted: key != ""})
		if key == "" {
			key = "(other streams)"
		}
		records[i] = intake.Record{Key: key, Value: e.Body, Stream: "log", Ref: string(e.Position), Offset: r.sub.offsets.Add(1) - 1}
		bytes += len(e.Body)
	}
	r.page = min(max(len(entries)*pageBytes/max(bytes, 1), 1), 4*r.page, largestPage)
	return records, nil
}

func (r *Run) windowIsFull() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.window) >= longestWindow
}

func (r *Run) item(offset int64) (Item, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := offset - r.first
	if i < 0 || i >= int64(len(r.window)) || r.window[i].entry == nil {
		return Item{}, false
	}
	return Item{*r.window[i].entry, r, r.window[i].wanted}, true
}

// Settle implements [intake.Reader]. The checkpoint never passes an entry that is not done.
func (r *Run) Settle(ctx context.Context, batch *intake.Batch) error {
	cfg := r.sub.cfg
	done := r.advance(batch.Done)
	if cfg.Private || cfg.SavesItself || done == r.saved {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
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
		if i := record.Offset - r.first; i >= 0 { // a batch is offered again after an error
			r.window[i].entry, r.window[i].done = nil, true
		}
	}
	for len(r.window) > 0 && r.window[0].done {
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
