// Package admission decides whether work is let in, and knows when none is left.
//
// While a runtime runs, each [Tally] counts leases under a lock that its owner holds anyway, and
// the [Gate] hears nothing. When the stop begins the gate collects the tallies, and from then on
// every lease passes through it. That makes "quiet for the whole period, so close" one atomic step.
package admission

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// The refusals.
var (
	ErrNotStarted = errors.New("the runtime has not started: call Start first")
	ErrStopping   = errors.New("the runtime is stopping and admits no more work")
)

// Gate is one runtime's admission. The zero value is open. A context whose Value for the gate is
// not nil belongs to a chain of work that has been admitted already.
type Gate struct {
	forced   atomic.Bool
	watching atomic.Bool // written under mu
	collect  sync.Once
	_        [64]byte // keeps the flags that every worker reads off the lock's cache line

	mu        sync.Mutex // taken after any tally's lock
	tallies   []*Tally
	lastCall  bool
	closed    bool
	held      int
	idleSince time.Time
	totals    Totals

	quiet     time.Duration
	timer     *time.Timer
	onQuiet   func()
	onDrained func()
}

// Ends counts how work ended.
type Ends struct{ Finished, HandedBack, Lost int }

// Totals is what the gate has seen since the stop began.
type Totals struct {
	Ends
	LongestGap time.Duration // between leases, while waiting for quiet
}

// Watch begins the stop: when it returns, the gate knows of every lease.
func (g *Gate) Watch() {
	g.collect.Do(func() {
		g.mu.Lock()
		g.watching.Store(true)
		tallies := g.tallies
		g.mu.Unlock()
		for _, t := range tallies {
			t.surrender()
		}
	})
}

// Stopping reports whether the stop has begun.
func (g *Gate) Stopping() bool { return g.watching.Load() }

// LastCall refuses new chains from now on. Nothing can follow the last lease then, so the quiet
// period shrinks to nothing: a long one cannot carry the stop past its deadline.
func (g *Gate) LastCall() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastCall, g.quiet = true, 0
	if g.onQuiet != nil {
		g.timer.Reset(0)
	}
}

// Close refuses everything from now on.
func (g *Gate) Close() {
	g.Watch()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed, g.onQuiet = true, nil
	if g.timer != nil {
		g.timer.Stop()
	}
}

// Force closes the gate and raises the flag that mailboxes read before each message.
func (g *Gate) Force() {
	g.forced.Store(true)
	g.Close()
}

// Forced reports whether Force has been called.
func (g *Gate) Forced() bool { return g.forced.Load() }

// CloseWhenQuiet closes the gate once no lease has been held for a whole period, counted from now
// at the earliest, and then calls closed, which must not block.
func (g *Gate) CloseWhenQuiet(period time.Duration, closed func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lastCall {
		period = 0
	}
	g.quiet, g.onQuiet, g.idleSince = period, closed, time.Now()
	g.timer = time.AfterFunc(period, g.closeIfQuiet)
}

func (g *Gate) closeIfQuiet() {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The timer can fire just as a lease comes and goes; that release has set it again.
	if g.onQuiet != nil && g.held == 0 && time.Since(g.idleSince) >= g.quiet {
		g.closed = true
		g.onQuiet()
		g.onQuiet = nil
	}
}

// WhenDrained calls drained, which must not block, once the closed gate has no lease left.
func (g *Gate) WhenDrained(drained func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held == 0 {
		drained()
		return
	}
	g.onDrained = drained
}

// Count adds work that held no lease to the totals, if the stop has begun.
func (g *Gate) Count(ends Ends) { g.release(0, ends) }

// Totals returns the counts so far.
func (g *Gate) Totals() Totals {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.totals
}

func (g *Gate) admit(chained bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || g.lastCall && !chained {
		return ErrStopping
	}
	if g.held == 0 && g.onQuiet != nil {
		g.totals.LongestGap = max(g.totals.LongestGap, time.Since(g.idleSince))
	}
	g.held++
	return nil
}

func (g *Gate) release(leases int, ends Ends) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.watching.Load() {
		return
	}
	g.totals.Finished += ends.Finished
	g.totals.HandedBack += ends.HandedBack
	g.totals.Lost += ends.Lost
	if g.held -= leases; leases == 0 || g.held > 0 {
		return
	}
	g.idleSince = time.Now()
	if g.onQuiet != nil {
		g.timer.Reset(g.quiet)
	}
	if g.onDrained != nil {
		g.onDrained()
		g.onDrained = nil
	}
}
