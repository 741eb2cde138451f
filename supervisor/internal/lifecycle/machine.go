// Package lifecycle is the root's decisions as a state machine: events go in and actions come out,
// with no goroutine or clock inside.
//
// The machine holds a plan, a list of actions still to take. It emits them in order and pauses at
// each one that needs an answer. An event either answers that action or replaces the plan.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lull-go/lull/shutdown"
)

// ErrStartTimeout is the failure of a start-up that took too long.
var ErrStartTimeout = errors.New("start-up passed its timeout")

// maxErrors is the count of errors past which further fatal failures are not attached.
const maxErrors = 100

// Config is what the machine knows of a runtime.
type Config struct {
	// Components are the names in registration order. The first is the resource actor.
	Components    []string
	StartTimeout  time.Duration
	StopTimeout   time.Duration
	ListenerDelay time.Duration
	ForceTimeout  time.Duration
}

// Grace is the end of the force timeout, kept for cancelled calls to return in.
func (c Config) Grace() time.Duration { return c.ForceTimeout / 20 }

// prompt is how long a step that should return at once is waited for.
func (c Config) prompt() time.Duration { return min(time.Second, c.StopTimeout/20) }

// share splits a time between the components.
func (c Config) share(d time.Duration) time.Duration {
	return max(d/time.Duration(len(c.Components)), 1)
}

// Machine is one runtime's lifecycle.
type Machine struct {
	cfg      Config
	phase    shutdown.Phase
	ran      bool // start-up succeeded
	stopping bool
	entered  int           // how many components have been asked to prepare
	patience time.Duration // for the next call of Suspend or Force; zero is no limit

	plan    []Action
	waiting Action // the action whose answer resumes the plan
	open    []Call // calls that have not returned
	out     []Action
	result  Finish
}

// New returns a machine in the Created phase.
func New(cfg Config) *Machine {
	return &Machine{cfg: cfg, phase: shutdown.Created, result: Finish{Outcome: shutdown.Clean}}
}

// Handle takes an event and returns what to do about it, in order.
func (m *Machine) Handle(event Event) []Action {
	if m.phase == shutdown.Stopped {
		return nil
	}
	m.out = nil
	switch e := event.(type) {
	case StartAsked:
		m.start(e.Invalid)
	case StartCancelled:
		if !m.ran && m.phase != shutdown.Forcing {
			m.force(shutdown.Forced, e.Err)
		}
	case StopAsked:
		m.stop()
	case ForceAsked:
		if m.phase != shutdown.Forcing {
			m.force(shutdown.Forced, shutdown.ErrForced)
		}
	case Fatal:
		m.fatal(e.Err)
	case Returned:
		m.returned(e.Call, e.Err)
	case Elapsed:
		m.elapsed(e.Timer)
	case Quiet:
		m.answer(AwaitQuiet{})
	case Drained:
		m.answer(AwaitDrain{})
	}
	m.advance()
	return m.out
}

func (m *Machine) returned(call Call, err error) {
	m.open = slices.DeleteFunc(m.open, func(c Call) bool { return c == call })
	m.answer(call)
	if err == nil {
		return
	}
	err = m.describe(call, err)
	switch {
	case call.Step == Suspend || call.Step == LastCall:
		m.emit(Warn{err})
	case call.Step == Force:
		m.fail(err)
	case m.startingUp():
		m.fail(err)
		m.stop()
	case m.phase == shutdown.Forcing || call.Step == Prepare || call.Step == Start:
		// We cancelled this call, so its error may be no more than its way of saying so.
		if !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
			m.emit(Warn{err})
		}
	default:
		m.force(shutdown.Forced, err)
	}
}

func (m *Machine) elapsed(t Timer) {
	switch t.Purpose {
	case StartDeadline:
		if m.startingUp() {
			m.fail(m.describe(m.open[0], fmt.Errorf("%w of %v", ErrStartTimeout, t.After)))
			m.stop()
		}
	case ListenerDelay:
		m.answer(t)
	case HalfTime:
		m.lastCall()
	case StopDeadline:
		if m.phase != shutdown.Forcing {
			m.force(shutdown.TimedOut, fmt.Errorf("%w of %v while %s", shutdown.ErrTimeout, t.After, m.phase))
		}
	case Patience:
		if m.waiting == t.Call {
			m.leaveBehind(t.Call)
			m.patience = min(m.patience, m.cfg.share(m.cfg.StopTimeout/5))
		}
	case LastCallPatience:
		m.skip(awaitCalls{LastCall})
	case ForceHalfTime:
		// Whatever the other components do, the resource actor keeps a quarter of the time.
		m.patience = m.cfg.share(m.cfg.ForceTimeout / 4)
		if c, ok := m.waiting.(Call); ok && c.Component > 0 {
			m.leaveBehind(c)
		}
	case ForceDeadline, Grace:
		m.giveUp()
	}
}

// advance emits the plan up to the next action that needs an answer.
func (m *Machine) advance() {
	for m.waiting == nil && len(m.plan) > 0 {
		next := m.plan[0]
		switch a := next.(type) {
		case awaitCalls:
			if slices.ContainsFunc(m.open, func(c Call) bool { return a.step == "" || c.Step == a.step }) {
				return
			}
		case Enter:
			m.enter(a.Phase)
		case Call:
			m.call(a)
			m.await(a)
		case Timer:
			m.emit(a)
			if a.Purpose == ListenerDelay {
				m.waiting = a
			}
		case AwaitQuiet, AwaitDrain:
			m.emit(a)
			m.waiting = a
		case Finish:
			m.finish()
		}
		m.plan = m.plan[1:]
	}
}

func (m *Machine) call(c Call) {
	if c.Step == Prepare {
		m.entered = c.Component + 1
	}
	m.open = append(m.open, c)
	m.emit(c)
}

// await pauses the plan for a call. One that hangs in Suspend or Force must not keep the other
// components from their turn, so those waits are bounded.
func (m *Machine) await(c Call) {
	m.waiting = c
	if c.Step == Suspend || c.Step == Force && c.Component > 0 && m.patience > 0 {
		m.emit(Timer{Purpose: Patience, After: m.patience, Call: c})
	}
}

func (m *Machine) leaveBehind(c Call) {
	m.waiting = nil
	m.emit(Warn{m.describe(c, errors.New("no answer in time: going on without it"))})
}

// skip takes actions out of the plan, and stops waiting for them.
func (m *Machine) skip(actions ...Action) {
	m.plan = slices.DeleteFunc(m.plan, func(a Action) bool { return slices.Contains(actions, a) })
	for _, a := range actions {
		m.answer(a)
	}
}

func (m *Machine) enter(p shutdown.Phase) {
	m.phase, m.ran = p, m.ran || p == shutdown.Running
	m.emit(Enter{p})
}

func (m *Machine) answer(a Action) {
	if m.waiting == a {
		m.waiting = nil
	}
}

func (m *Machine) emit(actions ...Action) { m.out = append(m.out, actions...) }

func (m *Machine) startingUp() bool {
	return m.phase == shutdown.Preparing || m.phase == shutdown.Starting
}

func (m *Machine) fail(err error) {
	m.result.Errs = append(m.result.Errs, err)
	if m.result.Outcome == shutdown.Clean {
		m.result.Outcome = shutdown.Failed
	}
}

func (m *Machine) describe(c Call, err error) error {
	return fmt.Errorf("%s %s: %w", c.Step, m.cfg.Components[c.Component], err)
}

func (m *Machine) nameOpenCalls() {
	for _, c := range m.open {
		u := shutdown.Unfinished{
			Part: shutdown.Component, Name: m.cfg.Components[c.Component], Reason: string(c.Step) + " had not returned",
		}
		if !slices.Contains(m.result.Unfinished, u) {
			m.result.Unfinished = append(m.result.Unfinished, u)
		}
	}
}

func (m *Machine) finish() {
	m.nameOpenCalls()
	m.phase = shutdown.Stopped
	m.emit(m.result)
}
