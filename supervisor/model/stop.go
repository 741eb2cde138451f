package model

import (
	"context"
	"time"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/internal/lifecycle"
)

// The components of the modelled service, in the order of their registration.
const (
	theResources = iota
	theKind
	theTree
	theSource
)

// root drives the lifecycle machine, and mirrors the admission gate.
type root struct {
	machine *lifecycle.Machine
	events  []lifecycle.Event // that the machine has yet to hear
	flush   alarm
	quiet   alarm

	stopping, lastCall, closed bool
	awaitsQuiet, awaitsDrain   bool
	lostMail                   bool
	done                       bool
}

func (s *sim) plantRoot() {
	r := &s.root
	r.machine = lifecycle.New(lifecycle.Config{
		Components:   []string{"resources", "kind", "tree", "source"},
		StartTimeout: never, StopTimeout: s.stop.Timeout, ListenerDelay: s.stop.ListenerDelay,
		ForceTimeout: time.Second, // every modelled component is forced at once
	})
	r.flush.ring = func() { s.signal(lifecycle.Returned{Call: flushCall}) }
	r.quiet.ring = func() {
		s.closeAdmission()
		s.signal(lifecycle.Quiet{})
	}
	s.signal(lifecycle.StartAsked{})
}

var flushCall = lifecycle.Call{Component: theResources, Step: lifecycle.Stop}

func (s *sim) signal(e lifecycle.Event) { s.root.events = append(s.root.events, e) }

func (s *sim) sigterm() {
	s.explain("platform", "sends SIGTERM")
	s.signal(lifecycle.StopAsked{})
	s.after(s.stop.Grace, func() {
		s.explain("platform", "kills the process")
		s.discardAll()
		s.finish(Killed)
	})
}

func (s *sim) fatal(err error) {
	s.signal(lifecycle.Fatal{Err: err})
	s.closeAdmission()
}

// steer lets the machine hear its events, and carries out its actions.
func (s *sim) steer() {
	for r := &s.root; len(r.events) > 0; r.events = r.events[1:] {
		for _, action := range r.machine.Handle(r.events[0]) {
			s.perform(action)
		}
	}
}

func (s *sim) perform(action lifecycle.Action) {
	r := &s.root
	switch a := action.(type) {
	case lifecycle.BeginStop:
		r.stopping, s.StopAt = true, s.now
	case lifecycle.Enter:
		if r.stopping {
			s.endPhase()
			s.Phases = append(s.Phases, shutdown.PhaseTime{Phase: a.Phase})
			s.explain("root", "%s", a.Phase)
		}
	case lifecycle.Call:
		s.step(a)
	case lifecycle.Timer:
		s.after(a.After, func() { s.signal(lifecycle.Elapsed{Timer: a}) })
	case lifecycle.AwaitQuiet:
		r.awaitsQuiet = true
		s.noteIdle()
	case lifecycle.AwaitDrain:
		r.awaitsDrain = true
		s.noteIdle()
	case lifecycle.RefuseNewChains:
		s.explain("root", "last call, with %d messages in hand", s.kind.held())
		r.lastCall, s.LastCall = true, true
		s.noteIdle()
	case lifecycle.CloseAdmission:
		s.closeAdmission()
	case lifecycle.CloseMailboxes:
		s.closeAdmission()
		s.discardAll()
		if r.flush.slot > 0 {
			s.cancel(&r.flush)
			s.signal(lifecycle.Returned{Call: flushCall, Err: context.Canceled})
		}
	case lifecycle.Finish:
		if len(a.Errs) > 0 {
			s.Cause = a.Errs[0].Error()
		} else if r.lostMail {
			a.Outcome, s.Cause = shutdown.Failed, shutdown.ErrLost.Error()
		}
		s.finish(a.Outcome)
	}
}

func (s *sim) step(call lifecycle.Call) {
	switch call {
	case flushCall:
		s.set(&s.root.flush, flushTime(s.faults, s.now))
		return
	case lifecycle.Call{Component: theKind, Step: lifecycle.Suspend}:
		s.hurry()
	case lifecycle.Call{Component: theKind, Step: lifecycle.LastCall}:
		s.kind.lastCall = true
		s.hurry()
	case lifecycle.Call{Component: theTree, Step: lifecycle.Start}:
		s.startTree()
	case lifecycle.Call{Component: theTree, Step: lifecycle.Quiesce}, lifecycle.Call{Component: theTree, Step: lifecycle.Force}:
		s.endTree()
	case lifecycle.Call{Component: theSource, Step: lifecycle.Start}:
		s.arrival.at = s.now
	case lifecycle.Call{Component: theSource, Step: sourceEnds[s.Load.Source]}:
		s.endSource()
	}
	s.signal(lifecycle.Returned{Call: call})
}

var sourceEnds = map[Source]lifecycle.Step{Broker: lifecycle.Suspend, HTTP: lifecycle.Unlisten, Memory: lifecycle.Quiesce}

func (s *sim) admits() bool { return !s.root.closed && !s.root.lastCall }

func (s *sim) closeAdmission() {
	s.root.stopping, s.root.closed, s.root.awaitsQuiet = true, true, false
	s.cancel(&s.root.quiet)
}

// noteIdle moves a stop on if no work is left.
func (s *sim) noteIdle() {
	switch r := &s.root; {
	case s.kind.held() > 0:
	case r.awaitsDrain:
		r.awaitsDrain = false
		s.signal(lifecycle.Drained{})
	case r.awaitsQuiet && r.lastCall:
		s.set(&r.quiet, 0)
	case r.awaitsQuiet:
		s.set(&r.quiet, s.stop.QuietPeriod)
	}
}

func (s *sim) endPhase() {
	if n := len(s.Phases); n > 0 {
		s.Phases[n-1].Duration = s.now - s.StopAt - s.StopTime
	}
	s.StopTime = s.now - s.StopAt
}

func (s *sim) finish(outcome shutdown.Outcome) {
	if s.root.done {
		return
	}
	s.endPhase()
	if n := s.source.followUps; n > 0 {
		s.Lost += n
		s.explain("source", "%d follow-ups are still on their way, and lost", n)
	}
	s.root.done, s.Outcome = true, outcome
	s.explain("root", "stopped: %s", outcome)
}
