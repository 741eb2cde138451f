// Package model tries supervision settings against faults before production does.
//
// It is a discrete-event simulation of one kind of actor, its source and its long-running children.
// Every decision is made by the runtime's own policy and lifecycle code, on a virtual clock, and the
// same model and seed always give the same result.
//
// A [Model] is a Go value or a YAML file; see [ReadFile]. [Model.Check] holds every policy to every
// scenario, and [Model.Simulate] makes one run.
package model

import (
	"time"

	"github.com/lull-go/lull/supervisor/policy"
)

// Model is a service, the faults that it may meet and what is expected of it.
type Model struct {
	// Duration is the length of a run. A stop that is under way by then runs to its end. Default:
	// a minute more than the scenario's faults and the trace take.
	Duration time.Duration
	Load     Load
	Kind     Kind
	// Policies are compared. Default: the zero policy, named "default".
	Policies []Policy
	// Require names the policies that must meet the expectations. The rest are there for contrast.
	// Default: all.
	Require []string
	// Tree holds the top-level groups of long-running children.
	Tree []Child
	Stop Stop
	// Scenarios are each run from a fresh start. Default: one with no fault, named "calm".
	Scenarios []Scenario
	// Expect applies to every scenario.
	Expect Expect
}

// Load is the traffic.
type Load struct {
	// Source is where messages come from. Default [Broker].
	Source Source
	// Rate is the messages per second, evenly spaced. It is required, but for a trace with times.
	Rate float64
	// Keys is the number of keys, which are named from "0", the hottest. Default 1,000.
	Keys int
	// Skew is "uniform", "zipf[:EXPONENT]", "hot[:SHARE]" or "churn". Default uniform.
	Skew string
	// Service is a handler's time: "5ms", "exp:MEAN", "uniform:LEAST:MOST" or
	// "lognormal:MEDIAN:P99". Default 1 ms.
	Service string
	// Trace is a CSV or JSON Lines file whose keys, times and service times replace those above.
	Trace string
	// Columns names the trace's columns, as in "key=account,time=ts:ms,service=took:us".
	Columns string
	// Speed replays the trace's times so many times as fast. Default 1.
	Speed float64
	// MaxRecords bounds what a broker has handed over. Default: as in intake.Config.
	MaxRecords int
	FollowUp   FollowUp
}

// Source is where a load comes from.
type Source string

// The sources.
const (
	Broker Source = "broker" // durable: it suspends at a stop, and keeps what is handed back
	HTTP   Source = "http"   // a Tell for each message, until the listeners close
	Memory Source = "memory" // a Tell for each message, until admission refuses one
)

// FollowUp is a second message to the same key, which leaves the process when the first has been
// handled and comes back as a TryTell. No lease covers the gap: only the quiet period does.
type FollowUp struct {
	// After is the gap. Default: there are no follow-ups.
	After time.Duration
	// Share is the share of messages that have one. Default 1.
	Share float64
}

// Kind holds the settings of actors.Config that matter here.
type Kind struct {
	Concurrency    int           // Default: as in [actors.Config].
	Capacity       int           // Default: as in [actors.Config].
	KeyCapacity    int           // Default: as in [actors.Config].
	HandlerTimeout time.Duration // Default: as in [actors.Config].
	// NoSink says that there is no dead-letter sink, so a key whose attempts run out is parked.
	NoSink bool
}

// Policy is a policy with a name.
type Policy struct {
	Name string
	policy.Policy
}

// Child is a long-running worker or, if it has children, a group.
type Child struct {
	Name string
	// Strategy is a group's. Default [policy.OneForOne].
	Strategy policy.Strategy
	// Policy is the group's own. Default: the policy being compared.
	Policy   *policy.Policy
	Children []Child
}

// Stop holds the settings of supervisor.Config that matter here.
type Stop struct {
	Timeout       time.Duration // Default: as StopTimeout in [supervisor.Config].
	QuietPeriod   time.Duration // Default: as in [supervisor.Config].
	ListenerDelay time.Duration // Default: as in [supervisor.Config].
	// Grace is how long after a SIGTERM the platform kills the process. Default 30 s.
	Grace time.Duration
}

// noQuietPeriod is supervisor.NoQuietPeriod.
const noQuietPeriod time.Duration = 1

// Scenario is a set of timed faults.
type Scenario struct {
	Name   string
	Faults []Fault
	// Expect overrides the model's expectations, field by field.
	Expect Expect
}

// Fault is something that goes wrong.
type Fault struct {
	Type FaultType
	// At is when it begins. Default: the start of the run.
	At time.Duration
	// For is how long it lasts. Default: one message for Poison, one failure for Crash, and
	// otherwise the rest of the run.
	For time.Duration
	// Error is what Down, Flaky, Poison and Crash fail with. Default: an error with no mark.
	Error error
	// Delay is what Slow adds to each call, and what a SlowFlush takes. It is required for both.
	Delay time.Duration
	// Share is the share of calls that Flaky fails, and is required for it.
	Share float64
	// Key is the key that Poison strikes. Default: any.
	Key string
	// Child is the path of the worker that Crash strikes, such as "pipeline/reader".
	Child string
}

// FaultType says what a [Fault] does. The first four strike the dependency, which every handler calls.
type FaultType string

// The types of fault.
const (
	Down      FaultType = "down"       // every call fails
	Hanging   FaultType = "hanging"    // calls block until the fault ends
	Slow      FaultType = "slow"       // calls take longer
	Flaky     FaultType = "flaky"      // some calls fail
	Poison    FaultType = "poison"     // messages arrive that fail on every attempt
	Crash     FaultType = "crash"      // a worker fails, and again at each start while this lasts
	SlowFlush FaultType = "slow-flush" // the flush at the end of a stop takes long
	Sigterm   FaultType = "sigterm"    // a graceful stop begins
)
