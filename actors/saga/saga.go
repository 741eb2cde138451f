// Package saga runs processes that span aggregates, outside services and time.
//
// A saga is an aggregate whose commands are inputs and whose events have effects: commands to
// other aggregates, outside calls and timers. Each effect has an id derived from its event, so a
// replay repeats nothing, and each outcome comes back as an input.
package saga

import (
	"context"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/subscription"
	"github.com/lull-go/lull/actors/saga/internal/effect"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// Behavior describes a saga with state S, inputs I and events E.
type Behavior[S, I, E any] struct {
	aggregate.Behavior[S, I, E]
	// React says what follows from one of the saga's stored events. It is called more than once
	// for an event, and must do nothing but tell the reaction the same each time. An effect's id
	// comes from its place in that order, so keep the order while such events may be in flight.
	//
	// It is not shown the state. Decide is, so put in the event whatever the reaction needs.
	React func(*Reaction[I], aggregate.Recorded[E])
	// Triggers make inputs of other aggregates' events. See [On].
	Triggers []Trigger[I]
}

// Trigger makes inputs of one kind's events.
type Trigger[I any] struct {
	picker[I]
	kind   string
	inputs func(entry eventstore.Entry) ([]triggered[I], error)
}

type picker[I any] = effect.Picker[I]

type triggered[I any] struct {
	key   string
	input I
	cause cause
}

// On makes inputs of a kind's events, from the start of the log. Pick returns the key of the saga
// that an event is for, or "" if it is for none. The kind's store must be the saga's. For
// package sagatest the kind may be nil.
func On[I, S, C, E any](kind *aggregate.Kind[S, C, E], pick func(aggregate.Recorded[E]) (key string, input I)) Trigger[I] {
	if kind == nil {
		return Trigger[I]{picker: effect.NewPicker(pick)}
	}
	return Trigger[I]{effect.NewPicker(pick), kind.Name(), func(entry eventstore.Entry) (inputs []triggered[I], _ error) {
		events, err := kind.Decode(entry.Stream.Key, entry.Record)
		for _, e := range events {
			if key, input := pick(e); key != "" {
				inputs = append(inputs, triggered[I]{key, input, causeOf(kind.Name(), e)})
			}
		}
		return inputs, err
	}}
}

// Kind is a family of sagas, one for each key. As an aggregate it takes inputs and can be read.
type Kind[S, I, E any] struct {
	*aggregate.Kind[S, I, E]
	store    eventstore.LogStore
	react    func(*Reaction[I], aggregate.Recorded[E])
	triggers map[string]Trigger[I]
	log      *subscription.Subscription
	timers   *timers
}

// New registers a kind of saga with the root. Any process takes inputs, and one at a time carries
// out the effects. One that fails is retried for as long as it takes, and holds back only its own
// saga's later commands and calls.
func New[S, I, E any](root *supervisor.Root, name string, store eventstore.LogStore, b Behavior[S, I, E]) *Kind[S, I, E] {
	k := &Kind[S, I, E]{Kind: aggregate.New(root, name, store, b.Behavior), store: store, react: b.React, triggers: map[string]Trigger[I]{}}
	var check settings.Check
	check.Require(b.React != nil, "Behavior.React is nil")
	var kinds []string
	for i, t := range b.Triggers {
		if t.inputs != nil {
			kinds = append(kinds, t.kind)
		}
		check.Require(t.inputs != nil, "Behavior.Triggers[%d] has no kind: make it with saga.On, after the kind", i)
		check.Require(k.triggers[t.kind].inputs == nil, "Behavior.Triggers[%d] is the second for the kind %q", i, t.kind)
		k.triggers[t.kind] = t
	}
	k.log = subscription.New(root, subscription.Config{
		Name: "saga " + name, Store: store, Kinds: kinds, Appends: true, Linger: subscription.Poll, Invalid: check.Err(),
		Key: func(s eventstore.Stream) string {
			if s.Kind == name || k.triggers[s.Kind].inputs != nil {
				return subscription.StreamKey(s)
			}
			return ""
		},
		// Timers are set aside, so that a call which keeps failing cannot put off an expiry.
		Aside: func(s eventstore.Stream) bool { return s.Kind == name },
	}, func(string) runner[S, I, E] { return runner[S, I, E]{k} })
	k.timers = newTimers(root, "saga "+name, store, k.log.Leading, k.fire)
	return k
}

// Wait returns once the commands and calls of every input that was confirmed before it, by any
// process, have ended, and its timers are set. It does not wait for the effects of their outcomes.
func (k *Kind[S, I, E]) Wait(ctx context.Context) error { return k.log.Wait(ctx) }

// Lag returns the age of the oldest command whose effects may not have been carried out, or 0.
func (k *Kind[S, I, E]) Lag(ctx context.Context) (time.Duration, error) { return k.log.Lag(ctx) }

func (k *Kind[S, I, E]) effectsOf(e aggregate.Recorded[E]) *effect.Effects[I] {
	var r Reaction[I]
	k.react(&r, e)
	return effect.Of(&r)
}
