package saga

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/requestid"
	"github.com/lull-go/lull/actors/internal/subscription"
	"github.com/lull-go/lull/actors/saga/internal/effect"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/resources/eventstore"
)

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

func (c cause) requestID(what string) string { return requestid.Derived(c.derive(what)) }

// request makes a command the named effect of its cause.
func (c cause) request(what string) []aggregate.Option {
	return []aggregate.Option{aggregate.RequestID(c.requestID(what)), aggregate.CausedBy(asText(c.Correlation), asText(c.ID))}
}

// asText makes a request id, which may be any bytes, fit to be a correlation or causation id.
func asText(id string) string {
	if utf8.ValidString(id) {
		return id
	}
	return hex.EncodeToString([]byte(id))
}

// runner is the actor that carries out what follows from one stream's records.
type runner[S, I, E any] struct{ *Kind[S, I, E] }

func (r runner[S, I, E]) Receive(ctx context.Context, item subscription.Item) (_ struct{}, err error) {
	if item.Aside {
		return struct{}{}, subscription.Failure(r.setTimers(ctx, item.Entry))
	}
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
	_, err := k.Ask(traceparent.Into(ctx, c.trace), key, input, c.request(what)...)
	if errors.Is(err, actors.ErrRejected) || errors.Is(err, aggregate.ErrIDReused) {
		return nil
	}
	return err
}

func (k *Kind[S, I, E]) setTimers(ctx context.Context, entry eventstore.Entry) error {
	events, err := k.Decode(entry.Stream.Key, entry.Record)
	if err != nil {
		return err
	}
	for _, e := range events {
		for _, t := range k.effectsOf(e).Timers {
			if t.Cancel {
				continue // firing looks for that in the history
			}
			id := causeOf(k.Name(), e).derive("timer " + t.Name)
			if err := k.timers.set(ctx, id, e.Time.Add(t.After), alarm{Key: []byte(e.Key), Seq: entry.Seq, Version: e.Version, Name: []byte(t.Name)}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *Kind[S, I, E]) carryOut(ctx context.Context, entry eventstore.Entry) error {
	events, err := k.Decode(entry.Stream.Key, entry.Record)
	if err != nil {
		return err
	}
	for _, e := range events {
		for place, step := range k.effectsOf(e).Steps {
			if err := k.take(ctx, causeOf(k.Name(), e), strconv.Itoa(place), step); err != nil {
				return err
			}
		}
	}
	return nil
}

// take carries out a step and feeds the saga its outcome. A command is safe to repeat, and a call
// is not made again once the saga has its outcome.
func (k *Kind[S, I, E]) take(ctx context.Context, c cause, place string, step effect.Step[I]) error {
	id, outcome := "step "+place, "outcome "+place
	if step.Call != nil {
		answered, err := k.store.Find(ctx, eventstore.Stream{Kind: c.kind, Key: c.key}, []string{requestid.Stored(c.requestID(outcome))})
		if err != nil || len(answered) > 0 {
			return err
		}
	}
	input, err := step.Attempt(traceparent.Into(ctx, c.trace), c.derive(id), func() time.Duration { return time.Since(c.time) }, c.request(id)...)
	if input == nil {
		return err
	}
	return k.feed(ctx, c.key, *input, c, outcome)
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
