package saga

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/subscription"
	"github.com/lull-go/lull/actors/saga/internal/effect"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/resources/eventstore"
)

// attemptTimeout bounds one attempt at an outside call.
const attemptTimeout = time.Minute

// cause is the event that something follows from.
type cause struct {
	kind, key string
	version   int64
	time      time.Time
	trace     string
	aggregate.Request
}

func causeOf[E any](kind string, e aggregate.Recorded[E]) cause {
	return cause{kind, e.Key, e.Version, e.Time, e.Trace, e.Request}
}

func (c cause) derive(what string) string {
	return subscription.DeriveID(c.kind, c.key, c.ID, c.version, what)
}

// send makes a command the named effect of its cause.
func (c cause) send(ctx context.Context, what string, command aggregate.Addressed) error {
	return command.Ask(traceparent.Into(ctx, c.trace), aggregate.RequestID(c.derive(what)), aggregate.CausedBy(c.Correlation, c.ID))
}

// runner is the actor that carries out what follows from one stream's records.
type runner[S, I, E any] struct{ *Kind[S, I, E] }

func (r runner[S, I, E]) Receive(ctx context.Context, item subscription.Item) (_ struct{}, err error) {
	if item.Stream.Kind == r.Name() {
		err = r.carryOut(ctx, item.Entry)
	}
	if trigger, ok := r.triggers[item.Stream.Kind]; ok && err == nil {
		err = r.trigger(ctx, trigger, item.Entry)
	}
	return struct{}{}, subscription.Failure(err)
}

func (k *Kind[S, I, E]) trigger(ctx context.Context, t Trigger[I], entry eventstore.Entry) error {
	inputs, err := t.inputs(entry)
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = k.feed(ctx, inputs[i].key, inputs[i].input, inputs[i].cause, "trigger")
	}
	return err
}

// feed gives a saga an input once. That the saga turns it down, or has had another in its place,
// is the end of the matter.
func (k *Kind[S, I, E]) feed(ctx context.Context, key string, input I, c cause, what string) error {
	err := c.send(ctx, what, k.To(key, input))
	if errors.Is(err, actors.ErrRejected) || errors.Is(err, aggregate.ErrIDReused) {
		return nil
	}
	return err
}

func (k *Kind[S, I, E]) carryOut(ctx context.Context, entry eventstore.Entry) error {
	events, err := k.Decode(entry.Stream.Key, entry.Record)
	if err != nil {
		return err
	}
	// Every timer first, so that a call which keeps failing cannot put off its own expiry.
	effects := make([]*effect.Effects[I], len(events))
	for i, e := range events {
		effects[i] = k.effectsOf(e)
		for _, t := range effects[i].Timers {
			if t.Cancel {
				continue // firing looks for that in the history
			}
			id := causeOf(k.Name(), e).derive("timer " + t.Name)
			if last, _ := effects[i].Timer(t.Name); !last.Cancel {
				if err := k.timers.set(ctx, id, e.Time.Add(last.After), alarm{Key: []byte(e.Key), Seq: entry.Seq, Version: e.Version, Name: []byte(t.Name)}); err != nil {
					return err
				}
			}
		}
	}
	for i, e := range events {
		for place, step := range effects[i].Steps {
			run := k.command
			if step.Call != nil {
				run = k.call
			}
			if err := run(ctx, causeOf(k.Name(), e), strconv.Itoa(place), step); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *Kind[S, I, E]) command(ctx context.Context, c cause, place string, step effect.Step[I]) error {
	err := c.send(ctx, "step "+place, step.Command)
	// A key that no aggregate can have is as final as a rejection, and the saga can undo its work.
	if err != nil && !errors.Is(err, actors.ErrRejected) && !errors.Is(err, actors.ErrBadKey) {
		return fmt.Errorf("send to %s %q: %w", step.Command.Kind, step.Command.Key, err)
	}
	return k.conclude(ctx, c, place, step, err)
}

func (k *Kind[S, I, E]) call(ctx context.Context, c cause, place string, step effect.Step[I]) error {
	answered, err := k.store.Find(ctx, eventstore.Stream{Kind: c.kind, Key: c.key}, []string{c.derive("outcome " + place)})
	if err != nil || len(answered) > 0 {
		return err
	}
	deadline := c.time.Add(step.Within)
	overdue := func() bool { return step.Within > 0 && !time.Now().Before(deadline) }
	if overdue() {
		return k.conclude(ctx, c, place, step, ErrGaveUp)
	}
	timeout := attemptTimeout
	if step.Within > 0 {
		timeout = min(timeout, time.Until(deadline))
	}
	attempt, cancel := context.WithTimeout(traceparent.Into(ctx, c.trace), timeout)
	defer cancel()
	input, err := step.Call(attempt, c.derive("step "+place))
	switch {
	case err == nil:
		return k.feed(ctx, c.key, input, c, "outcome "+place)
	case errors.Is(err, actors.ErrRejected):
		return k.conclude(ctx, c, place, step, err)
	case overdue():
		return k.conclude(ctx, c, place, step, fmt.Errorf("%w: %w", ErrGaveUp, err))
	default:
		return fmt.Errorf("call %s: %w", step.Name, err)
	}
}

func (k *Kind[S, I, E]) conclude(ctx context.Context, c cause, place string, step effect.Step[I], outcome error) error {
	if step.Outcome == nil {
		return nil
	}
	return k.feed(ctx, c.key, step.Outcome(outcome), c, "outcome "+place)
}

// fire gives a saga a timer's input, unless a later event has cancelled or replaced the timer. The
// stored timer only points at its event: the input comes from reacting to that again.
func (k *Kind[S, I, E]) fire(ctx context.Context, a alarm) error {
	const page = 256
	key, name := string(a.Key), string(a.Name)
	var from *cause
	var input I
	for cursor := aggregate.Cursor(a.Seq - 1); ; {
		events, next, err := k.History(ctx, key, cursor, page)
		if err != nil {
			return err
		}
		for _, e := range events {
			switch t, found := k.effectsOf(e).Timer(name); {
			case found && e.Version > a.Version:
				return nil
			case found && e.Version == a.Version && !t.Cancel:
				from, input = new(causeOf(k.Name(), e)), t.Input
			}
		}
		if cursor = next; len(events) < page {
			break
		}
	}
	if from == nil {
		return fmt.Errorf("the timer %q is due, but React no longer sets it for event %d", name, a.Version)
	}
	return k.feed(ctx, key, input, *from, "timer "+name)
}
