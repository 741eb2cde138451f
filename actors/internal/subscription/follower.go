package subscription

import (
	"context"
	"sync"
	"time"

	"github.com/lull-go/lull/resources/eventstore"
)

const (
	// backlogAge is the age at which an entry that is yet to be handled counts as backlog.
	backlogAge = 10 * time.Second
	// othersAfter is how long the log must hold more than this process has appended, for that to
	// mean another writer and not an append whose caller has yet to hear back.
	othersAfter = 250 * time.Millisecond
)

// follower decides how far a run reads once a stop has begun.
//
// The stop's beginning, and each local append after it, take a lease. The run then looks up the
// head of the log, reads that far and lets the lease go. So a chain of sagas runs to its end. The
// follower gives up for good on a backlog, on a store that fails, and on other processes' appends
// if reacting to them would never let this one fall quiet.
type follower struct {
	sub *Subscription

	mu      sync.Mutex
	behind  bool   // the last read failed or met a backlog
	closed  bool   // it has given up
	release func() // of the lease, or nil
	owed    bool   // there has been an append since target was looked up
	target  eventstore.Position
	origin  *eventstore.Position // the first target

	surplus      int // entries read beyond origin, less records appended here
	surplusSince time.Time
}

// owe holds the stop until the run has read all that has been appended.
func (f *follower) owe(records int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tally(-records); f.behind || f.closed {
		return
	}
	if f.release == nil {
		_, release, err := f.sub.root.Lease(context.Background())
		if err != nil {
			return
		}
		f.release = release
	}
	f.owed = true
}

// due reports whether to read on. All that has been read must have been handed over.
func (f *follower) due(ctx context.Context, read eventstore.Position) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.owed {
		f.owed = false
		f.mu.Unlock()
		head, err := f.sub.cfg.Store.Head(ctx)
		f.mu.Lock()
		if f.target, f.closed = head, f.closed || err != nil; f.origin == nil {
			f.origin = &head
		}
	}
	if f.behind || f.closed || read >= f.target && !f.owed {
		f.letGo()
	}
	return f.release != nil && read < f.target
}

// saw takes note of every read, in a stop or not.
func (f *follower) saw(entries []eventstore.Entry, full bool, err error) {
	behind := err != nil || full && isBacklog(entries[len(entries)-1].Record)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.behind = behind; err != nil {
		f.letGo() // the next look comes only after a back-off
	}
	for i := len(entries) - 1; i >= 0 && f.origin != nil && entries[i].Position > *f.origin; i-- {
		f.tally(1)
	}
}

// tally watches for other writers. As they are there, one of them can take over.
func (f *follower) tally(entries int) {
	switch f.surplus += entries; {
	case f.surplus <= 0 || !f.sub.cfg.Appends:
		f.surplusSince = time.Time{}
	case f.surplusSince.IsZero():
		f.surplusSince = time.Now()
	case time.Since(f.surplusSince) > othersAfter:
		f.closed = true
	}
}

func (f *follower) gaveUp() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.behind || f.closed
}

func (f *follower) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.letGo()
}

func (f *follower) letGo() {
	if f.release != nil {
		f.release()
		f.release = nil
	}
}

func isBacklog(r eventstore.Record) bool {
	commit, err := r.Decode()
	return err == nil && time.Since(commit.Time()) > backlogAge
}
