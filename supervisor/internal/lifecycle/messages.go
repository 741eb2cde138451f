package lifecycle

import (
	"time"

	"github.com/lull-go/lull/shutdown"
)

// Step is one of a component's lifecycle calls.
type Step string

// The steps.
const (
	Prepare  Step = "prepare"
	Start    Step = "start"
	Suspend  Step = "suspend"
	Unlisten Step = "unlisten"
	LastCall Step = "last call"
	Quiesce  Step = "quiesce"
	Stop     Step = "stop"
	Force    Step = "force"
)

// Event is something that happened. Events are the root's system messages.
type Event interface{ event() }

type (
	// StartAsked begins start-up, unless Invalid holds mistakes in the configuration.
	StartAsked struct{ Invalid error }
	// StartCancelled forces a start-up, or its rollback, that is still going.
	StartCancelled struct{ Err error }
	// StopAsked begins a graceful stop.
	StopAsked struct{}
	// ForceAsked forces.
	ForceAsked struct{}
	// Fatal is a component's fatal failure.
	Fatal struct{ Err error }
	// Returned is the end of a Call.
	Returned struct {
		Call Call
		Err  error
	}
	// Elapsed is the end of a Timer.
	Elapsed struct{ Timer Timer }
	// Quiet answers AwaitQuiet: admission has closed.
	Quiet struct{}
	// Drained answers AwaitDrain: no lease is left.
	Drained struct{}
)

func (StartAsked) event()     {}
func (StartCancelled) event() {}
func (StopAsked) event()      {}
func (ForceAsked) event()     {}
func (Fatal) event()          {}
func (Returned) event()       {}
func (Elapsed) event()        {}
func (Quiet) event()          {}
func (Drained) event()        {}

// Action is something for the machine's driver to do, without blocking.
type Action interface{ action() }

type (
	// Enter moves to a phase.
	Enter struct{ Phase shutdown.Phase }
	// Call runs a step of the component with that index. It is that component's system message.
	Call struct {
		Component int
		Step      Step
	}
	// Timer asks for an Elapsed event. The machine ignores those that it no longer needs.
	Timer struct {
		Purpose Purpose
		After   time.Duration
		Call    Call // what a Patience timer waits for
	}
	// BeginStop marks the moment from which the stop is measured.
	BeginStop struct{}
	// AwaitQuiet closes admission after one unbroken quiet period.
	AwaitQuiet struct{}
	// AwaitDrain waits until no lease is left.
	AwaitDrain struct{}
	// RefuseNewChains is the last call.
	RefuseNewChains struct{}
	// CloseAdmission refuses all work.
	CloseAdmission struct{}
	// CloseMailboxes closes admission and keeps mailboxes from starting another message.
	CloseMailboxes struct{}
	// Warn logs a failure that does not fail the stop.
	Warn struct{ Err error }
	// Finish publishes the result. No action follows it.
	Finish struct {
		Outcome    shutdown.Outcome
		Errs       []error // the first is primary
		Unfinished []shutdown.Unfinished
	}
	// awaitCalls waits for the open calls of a step, or with none for all. It never leaves the machine.
	awaitCalls struct{ step Step }
)

func (Enter) action()           {}
func (Call) action()            {}
func (Timer) action()           {}
func (BeginStop) action()       {}
func (AwaitQuiet) action()      {}
func (AwaitDrain) action()      {}
func (RefuseNewChains) action() {}
func (CloseAdmission) action()  {}
func (CloseMailboxes) action()  {}
func (Warn) action()            {}
func (Finish) action()          {}
func (awaitCalls) action()      {}

// Purpose says what a Timer is for.
type Purpose int

// The purposes. Setting one of the three deadlines cancels the calls in progress.
const (
	StartDeadline Purpose = iota
	ListenerDelay
	HalfTime
	StopDeadline
	ForceDeadline
	ForceHalfTime
	Patience         // for a call that should return promptly
	LastCallPatience // for all the calls of LastCall
	Grace            // for cancelled calls, once clean-up is done
)
