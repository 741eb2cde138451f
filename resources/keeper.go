package resources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// keeper is the resource actor's component. It fills the root's first slot.
type keeper struct {
	root *supervisor.Root

	forcing  atomic.Bool
	forced   chan struct{} // closed once forceErr is set
	forceErr error

	mu         sync.Mutex // guards what follows, and the fields of the entries
	kept       []*entry
	unreported []*task // flushes, aborts and closes whose errors the root has not been given
}

type entry struct {
	Resource
	opening, flushing, closing *task
}

func (k *keeper) add(r Resource) {
	if k.root.Phase() != shutdown.Created {
		panic(fmt.Sprintf("resources: %s was added after Start or Stop", r.Name))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.kept = append(k.kept, &entry{Resource: r})
}

func (k *keeper) entries() []*entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.kept
}

func (k *keeper) Validate() error {
	var check settings.Check
	for _, e := range k.entries() {
		if e.Validate != nil {
			check.Add(e.Name+": ", e.Validate())
		}
	}
	return check.Err()
}

func (k *keeper) Prepare(ctx context.Context) error {
	for _, e := range k.entries() {
		k.mu.Lock()
		if ctx.Err() != nil || e.closing != nil {
			k.mu.Unlock()
			return context.Cause(ctx)
		}
		t := begin(ctx, "open", e.Name, e.Open)
		e.opening = t
		k.mu.Unlock()
		if !t.wait(ctx) {
			return fmt.Errorf("open %s: %w", e.Name, context.Cause(ctx))
		}
		if t.err != nil {
			return t.err
		}
	}
	return nil
}

// Stop flushes and closes. If ctx ends first, the rest and the errors so far are left to Force.
func (k *keeper) Stop(ctx context.Context) error {
	for _, telemetry := range []bool{false, true} {
		for _, t := range k.beginFlushes(ctx, telemetry) {
			t.wait(ctx)
		}
	}
	for _, e := range slices.Backward(k.entries()) {
		if ctx.Err() == nil {
			t, _ := k.beginClose(ctx, e)
			t.wait(ctx)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.Join(k.takeErrors()...)
}

func (k *keeper) beginFlushes(ctx context.Context, telemetry bool) (flushes []*task) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, e := range k.kept {
		opened := e.opening != nil && e.opening.ended() && e.opening.err == nil
		if e.Telemetry == telemetry && opened && e.closing == nil && ctx.Err() == nil {
			e.flushing = k.track(begin(ctx, "flush", e.Name, e.Flush))
			flushes = append(flushes, e.flushing)
		}
	}
	return flushes
}

func (k *keeper) beginAborts(ctx context.Context, telemetry bool) map[*entry]*task {
	k.mu.Lock()
	defer k.mu.Unlock()
	aborts := map[*entry]*task{}
	for _, e := range k.kept {
		closed := e.closing != nil && e.closing.ended()
		if e.Telemetry == telemetry && e.Abort != nil && !closed {
			aborts[e] = k.track(begin(ctx, "abort", e.Name, func(ctx context.Context) error { e.Abort(ctx); return nil }))
		}
	}
	return aborts
}

// beginClose returns the one close of a resource, and whether this call began it.
func (k *keeper) beginClose(ctx context.Context, e *entry) (t *task, began bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e.closing != nil {
		return e.closing, false
	}
	release := e.Close
	if opening := e.opening; opening != nil {
		release = func(ctx context.Context) error {
			<-opening.done // or what it opens would be left open
			if e.Close == nil {
				return nil
			}
			return e.Close(ctx)
		}
	}
	e.closing = k.track(begin(ctx, "close", e.Name, release))
	return e.closing, true
}

// track keeps a task for takeErrors. The caller holds the lock.
func (k *keeper) track(t *task) *task {
	k.unreported = append(k.unreported, t)
	return t
}

// takeErrors returns each failure once. What is unfinished goes in the report instead.
func (k *keeper) takeErrors() (errs []error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, t := range k.unreported {
		if !t.unfinished() {
			errs = append(errs, t.err)
		}
	}
	k.unreported = nil
	return errs
}

// Force acts once. A repeat waits for the result, because it can overtake the root's own call.
func (k *keeper) Force(ctx context.Context) error {
	if !k.forcing.Swap(true) {
		k.forceErr = k.force(ctx)
		close(k.forced)
	}
	<-k.forced
	return k.forceErr
}

// force aborts and closes. Each wait gets half of the time left, so one hang starves no other.
func (k *keeper) force(ctx context.Context) error {
	for _, telemetry := range []bool{false, true} {
		share, cancel := half(ctx)
		for e, t := range k.beginAborts(share, telemetry) {
			if !t.wait(share) {
				k.abandon(e, "abort had not returned")
			}
		}
		cancel()
	}
	var abandoned []error
	for _, e := range slices.Backward(k.entries()) {
		closing, began := k.beginClose(ctx, e)
		if began { // one that has been hanging since the orderly stop gets no more time
			share, cancel := half(ctx)
			closing.wait(share)
			cancel()
		}
		if e.flushing != nil && e.flushing.unfinished() { // no flush begins after a close
			k.abandon(e, "flush had not finished")
		}
		if closing.unfinished() {
			k.abandon(e, "still closing")
			abandoned = append(abandoned, fmt.Errorf("close %s: abandoned, as it did not finish in time", e.Name))
		}
	}
	return errors.Join(append(k.takeErrors(), abandoned...)...)
}

func (k *keeper) abandon(e *entry, reason string) {
	k.root.Abandon(shutdown.Unfinished{Part: shutdown.Resource, Name: e.Name, Reason: reason})
}

func half(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}
