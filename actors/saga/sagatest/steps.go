package sagatest

import (
	"context"
	"fmt"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/saga/internal/effect"
	"github.com/lull-go/lull/internal/diff"
)

// waiting is a command or a call that has no outcome yet.
type waiting[I any] struct {
	effect.Step[I]
	version int64 // of its event
	place   int
}

func (w waiting[I]) String() string {
	if w.Call != nil {
		return fmt.Sprintf("the call %q", w.Name)
	}
	return fmt.Sprintf("the command %T to %q", w.Command.Command, w.Command.Key)
}

// ThenSends checks that the saga is waiting on that command, to the aggregate with that key.
func (s *Scenario[S, I, E]) ThenSends(want aggregate.Addressed) *Scenario[S, I, E] {
	s.t.Helper()
	got := s.next("ThenSends", "command").Command
	want.Ask, got.Ask = nil, nil
	if differences := diff.Of(want, got); differences != "" {
		s.t.Fatalf("ThenSends: the command differs %s", differences)
	}
	return s
}

// ThenCalls checks that the saga is waiting on the call with that name.
func (s *Scenario[S, I, E]) ThenCalls(name string) *Scenario[S, I, E] {
	s.t.Helper()
	if got := s.next("ThenCalls", "call").Name; got != name {
		s.t.Fatalf("ThenCalls: want %q, got %q", name, got)
	}
	return s
}

// Accept has the command that the saga is waiting on succeed.
func (s *Scenario[S, I, E]) Accept() *Scenario[S, I, E] {
	s.t.Helper()
	return s.command("Accept", nil)
}

// Reject has the command that the saga is waiting on rejected with err.
func (s *Scenario[S, I, E]) Reject(err error) *Scenario[S, I, E] {
	s.t.Helper()
	return s.command("Reject", actors.Reject(err))
}

func (s *Scenario[S, I, E]) command(method string, outcome error) *Scenario[S, I, E] {
	s.t.Helper()
	step := s.next(method, "command")
	step.Command.Ask = func(context.Context, ...aggregate.Option) error { return outcome }
	return s.act(step)
}

// Answer has the call that the saga is waiting on return input. Its function is not run.
func (s *Scenario[S, I, E]) Answer(input I) *Scenario[S, I, E] {
	s.t.Helper()
	return s.call("Answer", input, nil)
}

// Fail has one attempt at that call fail. Unless err is a rejection (see [actors.Reject]) and the
// call has a failed function, it goes on waiting, until it is answered or the clock passes its limit.
func (s *Scenario[S, I, E]) Fail(err error) *Scenario[S, I, E] {
	s.t.Helper()
	var none I
	return s.call("Fail", none, err)
}

func (s *Scenario[S, I, E]) call(method string, input I, err error) *Scenario[S, I, E] {
	s.t.Helper()
	step := s.next(method, "call")
	step.Call = func(context.Context, string) (I, error) { return input, err }
	return s.act(step)
}

// Call makes one attempt at that call with the saga's own function, for a behaviour that has been
// given a fake of the outside service. An error counts as it does for [Scenario.Fail].
func (s *Scenario[S, I, E]) Call() *Scenario[S, I, E] {
	s.t.Helper()
	return s.act(s.next("Call", "call"))
}

// next returns the first waiting step, which must be of that sort.
func (s *Scenario[S, I, E]) next(method, sort string) waiting[I] {
	s.t.Helper()
	if len(s.waiting) == 0 {
		s.t.Fatalf("%s: want a %s, but the saga is waiting on none", method, sort)
	}
	if (s.waiting[0].Call != nil) != (sort == "call") {
		s.t.Fatalf("%s: want a %s, but the saga is waiting on %s", method, sort, s.waiting[0])
	}
	return s.waiting[0]
}

func (s *Scenario[S, I, E]) act(first waiting[I]) *Scenario[S, I, E] {
	s.t.Helper()
	s.caused = nil
	s.attempt(first)
	return s.runUntil(s.now) // the next call may be out of time already
}

func (s *Scenario[S, I, E]) attempt(first waiting[I]) {
	s.t.Helper()
	cause := s.history[first.version-1]
	id := fmt.Sprintf("%s-%d-%d", s.key, first.version, first.place)
	input, err := first.Attempt(context.Background(), id, func() time.Duration { return s.now.Sub(cause.Time) })
	if err != nil {
		return
	}
	if s.waiting = s.waiting[1:]; input != nil {
		s.feed(*input, aggregate.CausedBy(cause.Correlation, cause.ID))
	}
}
