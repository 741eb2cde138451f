// Package aggregatetest tests an aggregate's behaviour: given events, when a command, then events,
// a rejection or a state.
//
// Every step is a restart. It runs the real aggregate on a private store in memory, so events pass
// through the codec and repeats, rejections and expected versions work as they do in a service.
// Nothing is left running between steps.
package aggregatetest

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/internal/diff"
	"github.com/lull-go/lull/internal/shape"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// T is the part of [testing.TB] that a scenario uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Scenario is a history under test. Its methods return it, so that they chain, and end the test at
// the first thing that is wrong. It is not safe for concurrent use.
type Scenario[S, C, E any] struct {
	t        T
	behavior aggregate.Behavior[S, C, E]
	db       memstore.Database
	key      string
	now      time.Time

	asked  bool // whether there is an outcome to check
	events []E
	err    error
}

// New returns a scenario with no events. Its key is "key", and its clock stands at the start of the
// year 2000, in UTC. The behaviour's View, Snapshots and Actors are not used.
func New[S, C, E any](t T, b aggregate.Behavior[S, C, E]) *Scenario[S, C, E] {
	b.View, b.Snapshots, b.SnapshotEvery, b.Actors = nil, nil, math.MaxInt, actors.Config{}
	return &Scenario[S, C, E]{t: t, behavior: b, key: "key", now: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
}

// Key turns to the aggregate with that key. Each key has its own history.
func (s *Scenario[S, C, E]) Key(key string) *Scenario[S, C, E] {
	s.key = key
	return s
}

// At sets the time that Decide sees.
func (s *Scenario[S, C, E]) At(now time.Time) *Scenario[S, C, E] {
	s.now = now
	return s
}

// Advance moves the clock on.
func (s *Scenario[S, C, E]) Advance(d time.Duration) *Scenario[S, C, E] { return s.At(s.now.Add(d)) }

// Given adds events to the history.
func (s *Scenario[S, C, E]) Given(events ...E) *Scenario[S, C, E] {
	s.t.Helper()
	var none C
	b := s.behavior
	b.Decide = func(aggregate.Meta, S, C) ([]E, error) { return events, nil }
	if _, err := s.ask(b, none); err != nil {
		s.t.Fatalf("Given: %s", describe(err))
	}
	return s
}

// When sends a command. It fails the test if the command ends in neither events nor a rejection, or
// if Decide changes the state.
func (s *Scenario[S, C, E]) When(command C, opts ...aggregate.Option) *Scenario[S, C, E] {
	s.t.Helper()
	var changed string
	b := s.behavior
	if decide := b.Decide; decide != nil { // start-up reports a nil one
		b.Decide = func(meta aggregate.Meta, state S, command C) ([]E, error) {
			before := shape.Copy(state)
			meta.Time = s.now.UTC().Truncate(time.Microsecond)
			events, err := decide(meta, state, command)
			changed += diff.Of(before, state)
			return events, err
		}
	}
	result, err := s.ask(b, command, opts...)
	s.asked, s.events, s.err = true, result.Events, err
	if err != nil && !errors.Is(err, actors.ErrRejected) {
		s.t.Fatalf("When %T: %s", command, describe(err))
	} else if changed != "" {
		s.t.Fatalf("When %T: Decide changed the state, which only Evolve may do %s", command, changed)
	}
	return s
}

// Then checks that the last command succeeded with just these events.
func (s *Scenario[S, C, E]) Then(events ...E) *Scenario[S, C, E] {
	s.t.Helper()
	switch differences := diff.Of(events, s.events); {
	case !s.asked:
		s.t.Fatalf("Then: call When first")
	case s.err != nil:
		s.t.Fatalf("Then: the command was rejected: %v", s.err)
	case differences != "":
		s.t.Fatalf("Then: the events differ %s", differences)
	}
	return s
}

// ThenRejected checks that the last command was rejected with an error that matches target.
// [actors.ErrRejected] matches every rejection.
func (s *Scenario[S, C, E]) ThenRejected(target error) *Scenario[S, C, E] {
	s.t.Helper()
	switch {
	case !s.asked:
		s.t.Fatalf("ThenRejected: call When first")
	case s.err == nil:
		s.t.Fatalf("ThenRejected: want %q, but the command succeeded with %#v", target, s.events)
	case !errors.Is(s.err, target):
		s.t.Fatalf("ThenRejected: want %q, got %q", target, s.err)
	}
	return s
}

// ThenState checks the state that the stored events make.
func (s *Scenario[S, C, E]) ThenState(want S) *Scenario[S, C, E] {
	s.t.Helper()
	if differences := diff.Of(want, s.State()); differences != "" {
		s.t.Fatalf("ThenState: the state differs %s", differences)
	}
	return s
}

// State returns the state that the stored events make, for a check of the test's own.
func (s *Scenario[S, C, E]) State() S {
	s.t.Helper()
	result, err := s.run(s.behavior, func(ctx context.Context, k *aggregate.Kind[S, C, E]) (aggregate.Result[S, E], error) {
		return k.Read(ctx, s.key)
	})
	if err != nil {
		s.t.Fatalf("State: %s", describe(err))
	}
	return result.State
}

func (s *Scenario[S, C, E]) ask(b aggregate.Behavior[S, C, E], command C, opts ...aggregate.Option) (aggregate.Result[S, E], error) {
	return s.run(b, func(ctx context.Context, k *aggregate.Kind[S, C, E]) (aggregate.Result[S, E], error) {
		return k.Ask(ctx, s.key, command, opts...)
	})
}

// run takes one step, in a runtime of its own.
func (s *Scenario[S, C, E]) run(
	b aggregate.Behavior[S, C, E], step func(context.Context, *aggregate.Kind[S, C, E]) (aggregate.Result[S, E], error),
) (result aggregate.Result[S, E], err error) {
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod, Logger: slog.New(slog.DiscardHandler)})
	kind := aggregate.New(root, "under test", s.db.Open(root), b)
	if err := root.Start(ctx); err != nil {
		return result, err
	}
	result, err = step(ctx, kind)
	if _, stopErr := root.Stop(ctx); stopErr != nil {
		err = stopErr
	}
	return result, err
}

func describe(err error) string {
	if p, panicked := errors.AsType[*policy.PanicError](err); panicked {
		return err.Error() + "\n" + string(p.Stack)
	}
	return err.Error()
}
