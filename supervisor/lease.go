package supervisor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/shutdown"
)

// Lease admits a piece of the caller's own work: a graceful stop waits until release is called.
// Releasing twice is harmless. Sends made with the returned context belong to the same chain, so
// they are admitted even after the last call.
//
// A force cancels that context, with the cause [shutdown.ErrForced], and a graceful stop never
// does. It also ends once this lease and those taken under it have been released.
//
// A refusal is [ErrNotStarted] or [ErrStopping], and comes with a release that does nothing.
func (r *Root) Lease(ctx context.Context) (leased context.Context, release func(), err error) {
	chain := ctx.Value(r.gate)
	_, inLease := chain.(*lease)
	l := &lease{root: r, inHandler: chain != nil && !inLease, users: 1}
	l.outer, _ = ctx.Value(&r.leases).(*lease)
	l.Context, l.cancel = context.WithCancelCause(ctx)
	if err := r.leases.admit(l, chain != nil); err != nil {
		l.cancel(nil)
		return ctx, func() {}, err
	}
	return l, l.release, nil
}

type leases struct {
	mu    sync.Mutex
	tally admission.Tally
	live  map[*lease]struct{} // those with users
}

func (ls *leases) admit(l *lease, chained bool) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if err := ls.tally.Admit(chained); err != nil {
		return err
	}
	if _, live := ls.live[l.outer]; live {
		l.outer.users++
	} else {
		l.outer = nil
	}
	ls.live[l] = struct{}{}
	return nil
}

// release appends to spent the leases that have lost their last user.
func (ls *leases) release(l *lease, spent []*lease) []*lease {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.tally.Release(1, admission.Ends{})
	for ; l != nil; l = l.outer {
		if l.users--; l.users > 0 {
			break
		}
		delete(ls.live, l)
		spent = append(spent, l)
	}
	return spent
}

// force must come after the gate has closed.
func (ls *leases) force() {
	ls.mu.Lock()
	live := slices.Collect(maps.Keys(ls.live))
	ls.mu.Unlock()
	for _, l := range live {
		l.cancel(shutdown.ErrForced)
	}
}

func (ls *leases) unfinished() []shutdown.Unfinished {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.tally.Held() == 0 {
		return nil
	}
	return []shutdown.Unfinished{{Part: shutdown.Component, Name: "leases", Reason: fmt.Sprintf("%d not released", ls.tally.Held())}}
}

type lease struct {
	context.Context
	cancel    context.CancelCauseFunc
	root      *Root
	inHandler bool
	released  atomic.Bool

	// A lease may outlive the one that it was taken under, whose context must then last as long.
	outer *lease
	users int // itself until it is released, and the live leases under it; guarded by leases.mu
}

// Value marks the context as part of a chain for as long as the lease is held, even if the
// work that began the chain has ended. It does not hide a handler's own mark, which says more.
func (l *lease) Value(key any) any {
	if key == &l.root.leases {
		return l
	}
	if key != l.root.gate || l.released.Load() {
		return l.Context.Value(key)
	}
	if l.inHandler {
		if mark := l.Context.Value(key); mark != nil {
			return mark
		}
	}
	return l
}

func (l *lease) release() {
	if l.released.Swap(true) {
		return
	}
	for _, spent := range l.root.leases.release(l, make([]*lease, 0, 1)) {
		spent.cancel(nil)
	}
}
