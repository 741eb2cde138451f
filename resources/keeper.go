package resources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// keeper is the resource actor's component. It fills the root's first slot.
type keeper struct {
	root *supervisor.Root

	forced atomic.Bool
	mu     sync.Mutex // guards kept and the fields of its entries
	kept   []*entry
}

type entry struct {
	Resource
	opening, flushing, closing *task
}

// task is a call that may outlast whoever waits for it.
type task struct {
	done chan struct{}
	err  error
}

func begin(verb string, e *entry, call func() error) *task {
	t := &task{done: make(chan struct{})}
	go func() {
		defer close(t.done)
		if err := guard.Call(call); err != nil {
			t.err = fmt.Errorf("%s %s: %w", verb, e.Name, err)
		}
	}()
	return t
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// wait reports whether the task ended before ctx did.
func (t *task) wait(ctx context.Context) bool {
	select {
	case <-t.done:
	case <-ctx.Done():
	}
	return t.ended()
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
		t := begin("open", e, func() error { return call(ctx, e.Open) })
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

func (k *keeper) Stop(ctx context.Context) error {
	var errs []error
	for _, telemetry := range []bool{false, true} {
		for _, t := range k.beginFlushes(ctx, telemetry) {
			if !t.wait(ctx) {
				return context.Cause(ctx) // force takes over
			}
			errs = append(errs, t.err)
		}
	}
	for _, e := range slices.Backward(k.entries()) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		t, _ := k.beginClose(ctx, e)
		if !t.wait(ctx) {
			return context.Cause(ctx)
		}
		errs = append(errs, t.err)
	}
	return errors.Join(errs...)
}

func (k *keeper) beginFlushes(ctx context.Context, telemetry bool) (flushes []*task) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, e := range k.kept {
		opened := e.opening != nil && e.opening.ended() && e.opening.err == nil
		if e.Telemetry == telemetry && opened && e.closing == nil && ctx.Err() == nil {
			e.flushing = begin("flush", e, func() error { return call(ctx, e.Flush) })
			flushes = append(flushes, e.flushing)
		}
	}
	return flushes
}

// beginClose returns the one close of a resource, and whether this call began it.
func (k *keeper) beginClose(ctx context.Context, e *entry) (t *task, began bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e.closing != nil {
		return e.closing, false
	}
	opening := e.opening
	e.closing = begin("close", e, func() error {
		if opening != nil {
			<-opening.done // or what it opens would be left open
		}
		return call(ctx, e.Close)
	})
	return e.closing, true
}

// Force acts once: nothing is opened or flushed after it has begun.
func (k *keeper) Force(ctx context.Context) (err error) {
	if !k.forced.Swap(true) {
		err = k.force(ctx)
	}
	return err
}

// force aborts and closes. Each wait gets half of the time left, so one hang starves no other.
func (k *keeper) force(ctx context.Context) error {
	var errs []error
	for _, telemetry := range []bool{false, true} {
		share, cancel := half(ctx)
		aborts := map[*entry]*task{}
		for _, e := range k.entries() {
			if e.Telemetry == telemetry && e.Abort != nil {
				aborts[e] = begin("abort", e, func() error { e.Abort(share); return nil })
			}
		}
		for e, t := range aborts {
			if !t.wait(share) {
				k.abandon(e, "abort had not returned")
			}
		}
		cancel()
	}
	for _, e := range slices.Backward(k.entries()) {
		t, began := k.beginClose(ctx, e)
		k.mu.Lock()
		flushing := e.flushing
		k.mu.Unlock()
		if flushing != nil && (!flushing.ended() || errors.Is(flushing.err, context.DeadlineExceeded) || errors.Is(flushing.err, context.Canceled)) {
			k.abandon(e, "flush had not finished")
		}
		share, cancel := half(ctx)
		// A close that has been hanging since the orderly stop gets no more time.
		if !began && !t.ended() || !t.wait(share) {
			k.abandon(e, "still closing")
		} else if began {
			errs = append(errs, t.err)
		}
		cancel()
	}
	return errors.Join(errs...)
}

func (k *keeper) abandon(e *entry, reason string) {
	k.root.Abandon(shutdown.Unfinished{Part: shutdown.Resource, Name: e.Name, Reason: reason})
}

func half(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}

func call(ctx context.Context, fn func(context.Context) error) error {
	if fn == nil {
		return nil
	}
	return fn(ctx)
}
