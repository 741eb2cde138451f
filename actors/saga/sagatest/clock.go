package sagatest

import (
	"slices"
	"time"

	"github.com/lull-go/lull/actors/saga/internal/effect"
)

// mostFirings bounds one move of the clock, as a timer that sets itself with no delay never ends.
const mostFirings = 10_000

type timer[I any] struct {
	effect.Timer[I]
	due time.Time
}

// set keeps the timers in the order in which they are due.
func (s *Scenario[S, I, E]) set(t effect.Timer[I], at time.Time) {
	s.timers = slices.DeleteFunc(s.timers, func(old timer[I]) bool { return old.Name == t.Name })
	if !t.Cancel {
		s.timers = append(s.timers, timer[I]{t, at.Add(t.After)})
		slices.SortStableFunc(s.timers, func(a, b timer[I]) int { return a.due.Compare(b.due) })
	}
}

// Advance moves the clock on. On the way timers fire and calls run out of time, each at its moment.
// It fails the test after 10,000 of them.
func (s *Scenario[S, I, E]) Advance(d time.Duration) *Scenario[S, I, E] {
	s.t.Helper()
	s.caused = nil
	return s.runUntil(s.now.Add(d))
}

func (s *Scenario[S, I, E]) runUntil(end time.Time) *Scenario[S, I, E] {
	s.t.Helper()
	for range mostFirings {
		due, happen := s.soonest()
		if happen == nil || due.After(end) {
			s.now = end
			return s
		}
		if due.After(s.now) {
			s.now = due
		}
		happen()
	}
	s.t.Fatalf("Advance: timers have fired %d times, and more are due", mostFirings)
	return s
}

// soonest returns the next thing that time alone brings about, if there is one.
func (s *Scenario[S, I, E]) soonest() (due time.Time, happen func()) {
	if len(s.waiting) > 0 && s.waiting[0].Limited {
		call := s.waiting[0]
		due, happen = s.history[call.version-1].Time.Add(call.Within), func() { s.t.Helper(); s.attempt(call) }
	}
	if len(s.timers) > 0 && (happen == nil || !s.timers[0].due.After(due)) {
		first := s.timers[0]
		due, happen = first.due, func() { s.t.Helper(); s.timers = s.timers[1:]; s.feed(first.Input) }
	}
	return due, happen
}

// ThenTimer checks that the saga's timer with that name is due in d.
func (s *Scenario[S, I, E]) ThenTimer(name string, d time.Duration) *Scenario[S, I, E] {
	s.t.Helper()
	if i := slices.IndexFunc(s.timers, func(t timer[I]) bool { return t.Name == name }); i < 0 {
		s.t.Fatalf("ThenTimer: the timer %q is not set", name)
	} else if got := s.timers[i].due.Sub(s.now); got != d {
		s.t.Fatalf("ThenTimer: the timer %q is due in %v, not %v", name, got, d)
	}
	return s
}
