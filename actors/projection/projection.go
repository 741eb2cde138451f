// Package projection keeps read models up to date with the events in a store's log.
//
// A projection sees events one at a time, in the log's order. If a handler fails, the projection
// waits at that event and retries it for as long as it takes: it never passes over one.
package projection

import (
	"context"
	"fmt"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/subscription"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// Handler applies one kind's events to a read model that it reaches through a T. See [On].
type Handler[T any] struct {
	kind string
	// apply handles an entry's events, less the first *applied of them, and counts them there.
	apply func(ctx context.Context, model T, entry eventstore.Entry, applied *int) error
}

// On handles the events of a kind of aggregate. The kind's store must be the projection's.
func On[T, S, C, E any](kind *aggregate.Kind[S, C, E], handle func(ctx context.Context, model T, e aggregate.Recorded[E]) error) Handler[T] {
	return Handler[T]{kind.Name(), func(ctx context.Context, model T, entry eventstore.Entry, applied *int) error {
		events, err := kind.Decode(entry.Stream.Key, entry.Record)
		for ; err == nil && *applied < len(events); *applied++ {
			e := events[*applied]
			if err := handle(traceparent.Into(ctx, e.Trace), model, e); err != nil {
				return err
			}
		}
		return err
	}}
}

// Projection is a running projection. Its methods are safe for concurrent use, in any process.
type Projection struct{ log *subscription.Subscription }

// Wait returns once the read model shows every command that was confirmed before the call, by any
// process. So a caller who waits after a command reads their own write.
func (p *Projection) Wait(ctx context.Context) error { return p.log.Wait(ctx) }

// Lag returns the age of the oldest command that the read model does not show, or 0.
func (p *Projection) Lag(ctx context.Context) (time.Duration, error) { return p.log.Lag(ctx) }

// Rebuild has the read model reset and then filled from the start of the log. It does not wait
// for that, but Wait does.
func (p *Projection) Rebuild(ctx context.Context) error { return p.log.Rewind(ctx) }

// readAhead keeps a projection's one actor busy while the next page is read.
const readAhead = 2048

// model is where a projection writes.
type model[T any] struct {
	// update runs change on the read model, which then covers the log up to at.
	update func(ctx context.Context, run *subscription.Run, at eventstore.Position, change func(T) error) error
	// reset empties the read model.
	reset func(context.Context, T) error
	// atomic is set if a change that fails leaves no trace, and the checkpoint is part of it.
	atomic  bool
	private bool
}

func start[T any](root *supervisor.Root, name string, store eventstore.LogStore, m model[T], handlers []Handler[T]) *Projection {
	var check settings.Check
	check.Require(name != "", "the name is empty")
	check.Require(m.reset != nil, "the reset function is nil")
	check.Require(len(handlers) > 0, "there are no handlers: give one from projection.On")
	a := &applier[T]{model: m, handlers: map[string]Handler[T]{}}
	var kinds []string
	for _, h := range handlers {
		kinds = append(kinds, h.kind)
		check.Require(a.handlers[h.kind].apply == nil, "the kind %q has two handlers", h.kind)
		a.handlers[h.kind] = h
	}
	name = storedName(name)
	return &Projection{subscription.New(root, subscription.Config{
		Name: name, Store: store, Kinds: kinds, Private: m.private, SavesItself: m.atomic, ReadAhead: readAhead, Invalid: check.Err(),
		Key: func(eventstore.Stream) string { return "log" },
		Begin: func(ctx context.Context, run *subscription.Run) error {
			if run.From != "" {
				return nil
			}
			if err := m.update(ctx, run, "", func(t T) error { return m.reset(ctx, t) }); err != nil {
				return fmt.Errorf("reset the read model: %w", err)
			}
			return nil
		},
	}, func(string) *applier[T] { return a })}
}

// storedName returns the name under which a projection's checkpoint is stored.
func storedName(projection string) string { return "projection " + projection }
