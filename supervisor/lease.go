package supervisor

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/shutdown"
)

// Lease admits a piece of the caller's own work: a graceful stop waits until release is called.
// Releasing twice is harmless. Sends made with the returned context belong to the same chain, so
// they are admitted even after the last call.
//
// A refusal is [ErrNotStarted] or [ErrStopping], and comes with a release that does nothing.
func (r *Root) Lease(ctx context.Context) (leased context.Context, release func(), err error) {
	chain := ctx.Value(r.gate)
	r.leases.mu.Lock()
	err = r.leases.tally.Admit(chain != nil)
	r.leases.mu.Unlock()
	if err != nil {
		return ctx, func() {}, err
	}
	_, inLease := chain.(*lease)
	l := &lease{Context: ctx, root: r, inHandler: chain != nil && !inLease}
	return l, l.release, nil
}

type leases struct {
	mu    sync.Mutex
	tally admission.Tally
}

func (l *leases) unfinished() []shutdown.Unfinished {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tally.Held() == 0 {
		return nil
	}
	return []shutdown.Unfinished{{Part: shutdown.Component, Name: "leases", Reason: fmt.Sprintf("%d not released", l.tally.Held())}}
}

type lease struct {
	context.Context
	root      *Root
	inHandler bool
	released  atomic.Bool
}

// Value marks the context as part of a chain for as long as the lease is held, even if the
// work that began the chain has ended. It does not hide a handler's own mark, which says more.
func (l *lease) Value(key any) any {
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
	l.root.leases.mu.Lock()
	defer l.root.leases.mu.Unlock()
	l.root.leases.tally.Release(1, admission.Ends{})
}
