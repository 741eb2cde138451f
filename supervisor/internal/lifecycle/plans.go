package lifecycle

import (
	"fmt"
	"slices"

	"github.com/lull-go/lull/shutdown"
)

func (m *Machine) start(invalid error) {
	if m.phase != shutdown.Created {
		return
	}
	if invalid != nil {
		m.fatal(invalid)
		return
	}
	all := len(m.cfg.Components)
	m.emit(Timer{Purpose: StartDeadline, After: m.cfg.StartTimeout})
	m.plan = slices.Concat(
		enter(shutdown.Preparing), forward(Prepare, all),
		enter(shutdown.Starting), forward(Start, all),
		enter(shutdown.Running),
	)
}

func (m *Machine) stop() {
	if m.stopping {
		return
	}
	if m.phase == shutdown.Created {
		m.cleanUp() // Force is the one step that is safe before Prepare
		return
	}
	m.beginStop()
	m.emit(Timer{Purpose: StopDeadline, After: m.cfg.StopTimeout})
	if m.phase != shutdown.Running {
		// The rollback waits for the call in progress, which the new deadline has cancelled. It
		// drains last, as only Stop ends the work of a component that prepared and never started.
		m.emit(CloseAdmission{})
		m.enter(shutdown.Stopping)
		m.plan = slices.Concat(m.stopComponents(), []Action{AwaitDrain{}}, flush())
		return
	}
	all := len(m.cfg.Components)
	m.emit(Timer{Purpose: HalfTime, After: m.cfg.StopTimeout / 2})
	m.patience = m.cfg.prompt()
	m.plan = slices.Concat(
		enter(shutdown.Suspending), forward(Suspend, all),
		[]Action{m.listenerDelay()}, forward(Unlisten, all),
		enter(shutdown.Settling), []Action{AwaitQuiet{}},
		enter(shutdown.Draining), forward(Quiesce, all), []Action{AwaitDrain{}, awaitCalls{LastCall}},
		enter(shutdown.Stopping), m.stopComponents(), flush(),
	)
}

// stopComponents stops, in reverse, all that were entered but the resource actor.
func (m *Machine) stopComponents() []Action { return backward(Stop, m.entered)[:m.entered-1] }

// flush is the end of every orderly stop.
func flush() []Action { return []Action{Enter{shutdown.Flushing}, Call{0, Stop}, Finish{}} }

func (m *Machine) fatal(err error) {
	if len(m.result.Errs) < maxErrors {
		m.fail(err)
	}
	m.stop()
	m.emit(CloseAdmission{})
	m.skip(m.listenerDelay(), Enter{shutdown.Settling}, AwaitQuiet{})
}

func (m *Machine) lastCall() {
	if m.phase != shutdown.Suspending && m.phase != shutdown.Settling && m.phase != shutdown.Draining {
		return
	}
	m.emit(RefuseNewChains{}, Timer{Purpose: LastCallPatience, After: m.cfg.prompt()})
	for i := range m.cfg.Components {
		m.call(Call{i, LastCall})
	}
}

func (m *Machine) force(outcome shutdown.Outcome, cause error) {
	m.fail(cause)
	m.result.Outcome = outcome
	m.nameOpenCalls()
	m.cleanUp()
}

func (m *Machine) cleanUp() {
	m.beginStop()
	m.emit(CloseMailboxes{}, Timer{Purpose: ForceDeadline, After: m.cfg.ForceTimeout})
	m.emit(Timer{Purpose: ForceHalfTime, After: m.cfg.ForceTimeout / 2})
	m.waiting, m.patience = nil, 0
	m.plan = slices.Concat(
		enter(shutdown.Forcing), backward(Force, len(m.cfg.Components)),
		[]Action{awaitCalls{Force}, Timer{Purpose: Grace, After: m.cfg.Grace()}, awaitCalls{}, Finish{}},
	)
}

// giveUp ends a clean-up that is out of time. Components not forced yet still are, unwatched.
func (m *Machine) giveUp() {
	for _, a := range m.plan {
		if c, ok := a.(Call); ok {
			m.call(c)
		}
	}
	if m.result.Outcome == shutdown.Clean { // a stop before Start, which has no error yet
		m.fail(fmt.Errorf("%w of %v while %s", shutdown.ErrTimeout, m.cfg.ForceTimeout, m.phase))
	}
	m.waiting, m.plan = nil, []Action{Finish{}}
}

func (m *Machine) beginStop() {
	if !m.stopping {
		m.stopping = true
		m.emit(BeginStop{})
	}
}

func (m *Machine) listenerDelay() Action {
	return Timer{Purpose: ListenerDelay, After: m.cfg.ListenerDelay}
}

func enter(p shutdown.Phase) []Action { return []Action{Enter{p}} }

func forward(step Step, components int) []Action {
	calls := make([]Action, components)
	for i := range calls {
		calls[i] = Call{i, step}
	}
	return calls
}

func backward(step Step, components int) []Action {
	calls := forward(step, components)
	slices.Reverse(calls)
	return calls
}
