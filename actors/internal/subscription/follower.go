package subscription

import (
	"context"
	"sync"
	"time"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/resources/eventstore"
)

const (
	// backlogAge is how old the entries being read must be for a runner to count as behind again.
	backlogAge = 10 * time.Second
	// othersAfter is how long the log must hold more than this process has appended, for that to
	// mean another writer and not an append whose caller has yet to hear back.
	othersAfter = 250 * time.Millisecond
)

// follower decides when a run reads the log.
//
// While the run is caught up, a local append takes a lease, which is held until the entry has been
// handed over. During a stop the run reads only under that lease. So a chain of sagas runs to its
// end, and a backlog is left alone.
type follower struct {
	sub    *Subscription
	nudged chan struct{}

	mu       sync.Mutex
	caughtUp bool
	more     bool   // the last page was full
	reads    int    // pages read
	owed     bool   // there has been an append since the last read began
	release  func() // of the lease, or nil
	closed   bool

	// During a stop: entries read, less records appended here.
	surplus      int
	surplusSince time.Time
}

func (s *Subscription) stopping() bool { return host.Gate(s.root).Stopping() }

func (s *Subscription) appended(records int) {
	r := s.run.Load()
	if r == nil {
		return
	}
	f := &r.follow
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.owed = true; s.stopping() {
		f.surplus -= records
	}
	if f.release == nil && f.caughtUp && !f.closed && !s.lastCall.Load() {
		if _, release, err := s.root.Lease(context.Background()); err == nil {
			f.release = release
		}
	}
	f.nudge()
}

func (s *Subscription) wake() {
	if r := s.run.Load(); r != nil {
		r.follow.nudge()
	}
}

func (f *follower) nudge() {
	select {
	case f.nudged <- struct{}{}:
	default:
	}
}

// await is called when all that was read has been handed over, and reports whether to read now.
func (f *follower) await(ctx context.Context, read eventstore.Position, blocked bool) bool {
	// A log may hold back a confirmed append. That matters only if no later poll will find it.
	heldBack := false
	if f.sub.stopping() && f.settled() {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		head, err := f.sub.cfg.Store.Head(ctx)
		cancel()
		heldBack = err == nil && head > read && !f.sub.cfg.Private
	}
	if f.due(blocked, heldBack, false) {
		return true
	}
	select {
	case <-f.nudged:
	case <-time.After(Poll):
	case <-ctx.Done():
		return false
	}
	return f.due(blocked, heldBack, true)
}

// settled reports whether the lease is held and no read is known to be needed.
func (f *follower) settled() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.release != nil && !f.owed && !f.more
}

func (f *follower) due(blocked, heldBack, waited bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	needed := f.owed || f.more || f.reads == 0
	if blocked || f.sub.lastCall.Load() || !f.caughtUp || !needed && !heldBack {
		f.letGo()
	}
	if blocked || !needed && !waited || f.sub.stopping() && f.release == nil {
		return false
	}
	f.owed = false
	return true
}

func (f *follower) saw(entries []eventstore.Entry, full bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reads++
	if f.more = full; err != nil {
		f.letGo() // a store that is down must not hold the stop
		return
	}
	if !full {
		f.caughtUp = true
	} else if commit, err := entries[len(entries)-1].Decode(); err == nil && time.Since(commit.Time()) > backlogAge {
		f.caughtUp = false
	}
	if !f.sub.stopping() || !f.sub.cfg.Appends {
		return
	}
	// Reacting to other processes' appends would feed itself and never fall quiet. As they are
	// there, one of them can take over.
	if f.surplus += len(entries); f.surplusSince.IsZero() && full {
		f.surplus = 0 // still reading what was appended before the stop
	} else if f.surplusSince.IsZero() || f.surplus <= 0 {
		f.surplus, f.surplusSince = min(f.surplus, 0), time.Now()
	} else if time.Since(f.surplusSince) > othersAfter {
		f.closed = true
		f.letGo()
	}
}

func (f *follower) letGo() {
	if f.release != nil {
		f.release()
		f.release = nil
	}
}

func (f *follower) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.letGo()
}
