package admission

import "sync"

type mode uint8

const (
	unopened mode = iota
	local         // the tally counts alone
	central       // every lease goes through the gate
)

// Tally counts leases under its owner's lock, which callers of every method but Bind and Open
// hold. It refuses work until it is opened.
type Tally struct {
	mode mode
	held int
	gate *Gate
	lock sync.Locker
}

// Bind ties the tally to its gate and to the lock that guards it. It comes before any other call.
func (t *Tally) Bind(g *Gate, lock sync.Locker) {
	t.gate, t.lock = g, lock
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Stopping() {
		t.mode = central
	}
	g.tallies = append(g.tallies, t)
}

// Open lets the tally admit work.
func (t *Tally) Open() {
	t.lock.Lock()
	defer t.lock.Unlock()
	if t.mode == unopened {
		t.mode = local
	}
}

// Admit takes a lease. Chained says that the work follows from work that holds one.
func (t *Tally) Admit(chained bool) error {
	if t.Unwatched() {
		t.AdmitUnwatched()
		return nil
	}
	return t.admitCentrally(chained)
}

// Unwatched reports whether the tally is open and has not been collected, and so refuses nothing.
func (t *Tally) Unwatched() bool { return t.mode == local }

// AdmitUnwatched takes a lease from a tally that is unwatched.
func (t *Tally) AdmitUnwatched() { t.held++ }

func (t *Tally) admitCentrally(chained bool) error {
	if t.mode == unopened {
		return ErrNotStarted
	}
	if err := t.gate.admit(chained); err != nil {
		return err
	}
	t.held++
	return nil
}

// Release gives leases back and says how their work ended.
func (t *Tally) Release(leases int, ends Ends) {
	t.held -= leases
	if t.mode == central {
		t.gate.release(leases, ends)
	} else if ends.HandedBack+ends.Lost > 0 {
		t.gate.Count(ends) // the stop may have begun and not yet collected this tally
	}
}

// Held returns the number of leases out.
func (t *Tally) Held() int { return t.held }

func (t *Tally) surrender() {
	t.lock.Lock()
	defer t.lock.Unlock()
	t.mode = central
	t.gate.mu.Lock()
	defer t.gate.mu.Unlock()
	t.gate.held += t.held
}
