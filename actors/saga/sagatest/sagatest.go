// Package sagatest tests a saga's behaviour: given events, when an input, then events, commands,
// calls and timers.
//
// The saga's commands and calls wait, in order, for the test to say how each ends, and its timers
// for the test to move the clock. No command reaches an aggregate, so the kinds that the behaviour
// sends to or is triggered by may be nil. Inputs are decided as in package aggregatetest.
package sagatest

import (
	"slices"
	"strconv"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/aggregate/aggregatetest"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/actors/saga/internal/effect"
	"github.com/lull-go/lull/internal/diff"
)

// T is the part of [testing.TB] that a scenario uses.
type T = aggregatetest.T

// Scenario is one saga under test. Its methods return it, so that they chain, and end the test at
// the first thing that is wrong. It is not safe for concurrent use.
type Scenario[S, I, E any] struct {
	t         T
	behavior  saga.Behavior[S, I, E]
	aggregate *aggregatetest.Scenario[S, I, E]
	key       string
	now       time.Time

	decided []aggregate.Recorded[E] // by the last input
	history []reacted[I, E]
	caused  []E // by the last action
	waiting []waiting[I]
	timers  []timer[I]
}

// reacted is a stored event, and what first followed from it.
type reacted[I, E any] struct {
	aggregate.Recorded[E]
	effects *effect.Effects[I]
}

// New returns a saga with no events. Its key is "key", and its clock stands at the start of the
// year 2000, in UTC.
func New[S, I, E any](t T, b saga.Behavior[S, I, E]) *Scenario[S, I, E] {
	t.Helper()
	if b.React == nil {
		t.Fatalf("New: Behavior.React is nil")
	}
	s := &Scenario[S, I, E]{t: t, behavior: b}
	if decide := b.Decide; decide != nil { // the first step reports a nil one
		b.Decide = func(meta aggregate.Meta, state S, input I) ([]E, error) {
			events, err := decide(meta, state, input)
			if s.decided = nil; err == nil {
				s.decided = recorded(meta, events)
			}
			return events, err
		}
	}
	s.aggregate = aggregatetest.New(t, b.Behavior)
	return s.Key("key").At(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
}

func recorded[E any](meta aggregate.Meta, events []E) (all []aggregate.Recorded[E]) {
	for i, e := range events {
		all = append(all, aggregate.Recorded[E]{Event: e, Key: meta.Key, Version: meta.Version + int64(i) + 1, Time: meta.Time, Request: meta.Request})
	}
	return all
}

// Key sets the saga's key, before its first event.
func (s *Scenario[S, I, E]) Key(key string) *Scenario[S, I, E] {
	s.t.Helper()
	s.requireNew("Key")
	s.key = key
	s.aggregate.Key(key)
	return s
}

// At sets the clock, before the saga's first event.
func (s *Scenario[S, I, E]) At(now time.Time) *Scenario[S, I, E] {
	s.t.Helper()
	s.requireNew("At")
	s.now = now.UTC().Truncate(time.Microsecond)
	return s
}

func (s *Scenario[S, I, E]) requireNew(method string) {
	s.t.Helper()
	if len(s.history) > 0 {
		s.t.Fatalf("%s: call it before the saga's first event", method)
	}
}

// Given adds events to the history. Their timers run. The commands and calls of the last one are
// waiting, and all earlier ones count as done.
func (s *Scenario[S, I, E]) Given(events ...E) *Scenario[S, I, E] {
	s.t.Helper()
	s.aggregate.At(s.now).Given(events...)
	id := "given-" + strconv.Itoa(len(s.history))
	meta := aggregate.Meta{Key: s.key, Version: int64(len(s.history)), Time: s.now, Request: aggregate.Request{ID: id, Correlation: id, Causation: id}}
	for _, e := range recorded(meta, events) {
		s.waiting = nil
		s.store(e)
	}
	s.caused = nil
	return s
}

// When gives the saga an input.
func (s *Scenario[S, I, E]) When(input I, opts ...aggregate.Option) *Scenario[S, I, E] {
	s.t.Helper()
	s.caused = nil
	s.feed(input, opts...)
	return s
}

// WhenEvent shows the saga's triggers an event of the aggregate with that key. The event's type
// picks the trigger, which must pass over the event or name this saga.
func (s *Scenario[S, I, E]) WhenEvent(key string, event any) *Scenario[S, I, E] {
	s.t.Helper()
	s.caused = nil
	for _, trigger := range s.behavior.Triggers {
		switch target, input, known := effect.PickOf(trigger)(aggregate.Recorded[any]{Event: event, Key: key, Version: 1, Time: s.now}); {
		case !known:
			continue
		case target == s.key:
			s.feed(input)
		case target != "":
			s.t.Fatalf("WhenEvent: the event is for the saga %q, and this is %q: see Key", target, s.key)
		}
		return s
	}
	s.t.Fatalf("WhenEvent: no trigger takes a %T", event)
	return s
}

func (s *Scenario[S, I, E]) feed(input I, opts ...aggregate.Option) {
	s.t.Helper()
	s.decided = nil
	s.aggregate.At(s.now).When(input, opts...)
	// A repeated request is decided again before the store refuses it.
	if len(s.decided) > 0 && s.has(s.decided[0].ID) {
		return
	}
	for _, e := range s.decided {
		s.store(e)
	}
}

func (s *Scenario[S, I, E]) has(requestID string) bool {
	return slices.ContainsFunc(s.history, func(e reacted[I, E]) bool { return e.ID == requestID })
}

func (s *Scenario[S, I, E]) store(e aggregate.Recorded[E]) {
	s.t.Helper()
	effects := s.react(e)
	s.history, s.caused = append(s.history, reacted[I, E]{e, effects}), append(s.caused, e.Event)
	for _, t := range effects.Timers {
		s.set(t, e.Time)
	}
	for place, step := range effects.Steps {
		if err := step.Check(); err != nil {
			s.t.Fatalf("React: %v", err)
		}
		s.waiting = append(s.waiting, waiting[I]{step, e.Version, place})
	}
}

func (s *Scenario[S, I, E]) react(e aggregate.Recorded[E]) *effect.Effects[I] {
	var r saga.Reaction[I]
	s.behavior.React(&r, e)
	return effect.Of(&r)
}

// Then checks that the last action, be it an input, an outcome or the passing of time, caused just
// these events.
func (s *Scenario[S, I, E]) Then(events ...E) *Scenario[S, I, E] {
	s.t.Helper()
	if differences := diff.Of(events, s.caused); differences != "" {
		s.t.Fatalf("Then: the events differ %s", differences)
	}
	return s
}

// ThenRejected checks that the last input was rejected with an error that matches target.
func (s *Scenario[S, I, E]) ThenRejected(target error) *Scenario[S, I, E] {
	s.t.Helper()
	s.aggregate.ThenRejected(target)
	return s
}

// ThenState checks the state that the stored events make.
func (s *Scenario[S, I, E]) ThenState(want S) *Scenario[S, I, E] {
	s.t.Helper()
	s.aggregate.ThenState(want)
	return s
}

// State returns the state that the stored events make, for a check of the test's own.
func (s *Scenario[S, I, E]) State() S {
	s.t.Helper()
	return s.aggregate.State()
}

// ThenIdle checks that the saga has no command, call or timer left.
func (s *Scenario[S, I, E]) ThenIdle() *Scenario[S, I, E] {
	s.t.Helper()
	if len(s.waiting) > 0 {
		s.t.Fatalf("ThenIdle: %s is waiting", s.waiting[0])
	} else if len(s.timers) > 0 {
		s.t.Fatalf("ThenIdle: the timer %q is set", s.timers[0].Name)
	}
	return s
}

// Restart reacts to the whole history again, as a process that takes over may. It fails the test
// if React says anything different. What was waiting still waits, under the same ids.
func (s *Scenario[S, I, E]) Restart() *Scenario[S, I, E] {
	s.t.Helper()
	s.caused = nil
	for _, e := range s.history {
		if differences := diff.Of(outline(e.effects), outline(s.react(e.Recorded))); differences != "" {
			s.t.Fatalf("Restart: React says something else for event %d, a %T %s", e.Version, e.Event, differences)
		}
	}
	return s
}

// outline returns the effects without their functions, which cannot be compared.
func outline[I any](all *effect.Effects[I]) effect.Effects[I] {
	bare := effect.Effects[I]{Timers: all.Timers}
	for _, step := range all.Steps {
		step.Command.Ask, step.Call, step.Outcome = nil, nil, nil
		bare.Steps = append(bare.Steps, step)
	}
	return bare
}
