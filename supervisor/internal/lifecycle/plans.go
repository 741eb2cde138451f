package lifecycle

import (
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
		// The rollback waits for the call in progress, which BeginStop has cancelled.
		m.emit(CloseAdmission{})
		m.plan = m.release()
		return
	}
	all := len(m.cfg.Components)
	m.emit(Timer{Purpose: HalfTime, After: m.cfg.StopTimeout / 2})
	m.plan = slices.Concat(
		enter(shutdown.Suspending), forward(Suspend, all),
		[]Action{m.listenerDelay()}, forward(Unlisten, all),
		enter(shutdown.Settling), []Action{AwaitQuiet{}},
		enter(shutdown.Draining), forward(Quiesce, all), []Action{AwaitDrain{}},
		m.release(),
	)
}

// release is the end of every orderly stop: components in reverse, and the resource actor last.
func (m *Machine) release() []Action {
	stops := backward(Stop, m.entered)
	last := len(stops) - 1
	return slices.Concat(enter(shutdown.Stopping), stops[:last], enter(shutdown.Flushing), stops[last:], []Action{Finish{}})
}

func (m *Machine) fatal(err error) {
	m.fail(err)
	m.stop()
	m.emit(CloseAdmission{})
	for _, skip := range []Action{m.listenerDelay(), Enter{shutdown.Settling}, AwaitQuiet{}} {
		m.plan = slices.DeleteFunc(m.plan, func(a Action) bool { return a == skip })
		m.answer(skip)
	}
}

func (m *Machine) lastCall() {
	if m.phase != shutdown.Suspending && m.phase != shutdown.Settling && m.phase != shutdown.Draining {
		return
	}
	m.emit(RefuseNewChains{})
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
	m.waiting, m.patience = nil, m.cfg.ForceTimeout/2
	m.plan = slices.Concat(
		enter(shutdown.Forcing), backward(Force, len(m.cfg.Components)),
		[]Action{awaitCalls{}, Timer{Purpose: Grace, After: m.cfg.Grace()}, awaitCalls{all: true}, Finish{}},
	)
}

// giveUp ends a clean-up that is out of time. Components not forced yet still are, unwatched.
func (m *Machine) giveUp() {
	for _, a := range m.plan {
		if c, ok := a.(Call); ok {
			m.call(c)
		}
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
