package model

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/shutdown"
)

// Expect sets upper bounds on the [Figures] of the same names. A nil field sets none, but Lost and
// HealthyDeadLettered default to 0.
type Expect struct {
	Lost                *int
	Repeated            *int
	HandedBack          *int
	DeadLettered        *int
	HealthyDeadLettered *int
	Restarts            *int
	FailingCalls        *int
	PeakBacklog         *int
	Downtime            *time.Duration
	Recovery            *time.Duration
	StopTime            *time.Duration
	// Outcome is how the run must end. Default: still running, or with a clean stop.
	Outcome shutdown.Outcome
}

func (e Expect) validate() error {
	var c settings.Check
	for field, bound := range reflect.ValueOf(e).Fields() {
		if bound.Kind() == reflect.Pointer && !bound.IsNil() {
			c.Require(bound.Elem().Int() >= 0, "%s is %v: it must not be negative", field.Name, bound.Elem())
		}
	}
	if e.Outcome != "" {
		checkChoice(&c, "Outcome", e.Outcome, Running, shutdown.Clean, shutdown.Failed, shutdown.TimedOut, Killed)
	}
	return c.Err()
}

// over fills the fields that e leaves out from base.
func (e Expect) over(base Expect) Expect {
	for field, value := range reflect.ValueOf(&e).Elem().Fields() {
		if value.IsZero() {
			value.Set(reflect.ValueOf(base).FieldByIndex(field.Index))
		}
	}
	return e
}

// unmet says what is wrong with a result.
func (e Expect) unmet(r Result) (failures []string) {
	if r.Outcome != e.Outcome && (e.Outcome != "" || r.Outcome != Running && r.Outcome != shutdown.Clean) {
		failures = append(failures, fmt.Sprintf("outcome is %s, expected %s%s", r.Outcome, cmp.Or(e.Outcome, "clean or running"), r.why()))
	}
	atMost(&failures, "lost", r.Lost, cmp.Or(e.Lost, new(0)))
	atMost(&failures, "repeated", r.Repeated, e.Repeated)
	atMost(&failures, "handed_back", r.HandedBack, e.HandedBack)
	atMost(&failures, "dead_lettered", r.DeadLettered, e.DeadLettered)
	atMost(&failures, "healthy_dead_lettered", r.HealthyDeadLettered, cmp.Or(e.HealthyDeadLettered, new(0)))
	atMost(&failures, "restarts", r.Restarts, e.Restarts)
	atMost(&failures, "failing_calls", r.FailingCalls, e.FailingCalls)
	atMost(&failures, "peak_backlog", r.PeakBacklog, e.PeakBacklog)
	atMost(&failures, "downtime", roundUp(r.Downtime), e.Downtime)
	atMost(&failures, "recovery", roundUp(r.Recovery), e.Recovery)
	atMost(&failures, "stop_time", roundUp(r.StopTime), e.StopTime)
	if e.Recovery != nil && r.Recovery == NotRecovered {
		failures = append(failures, fmt.Sprintf("no recovery by the end of the run, expected within %v", *e.Recovery))
	}
	return failures
}

func (r Result) why() string {
	switch {
	case r.Outcome == Killed:
		return fmt.Sprintf(": the grace period ended while %s", r.Phases[len(r.Phases)-1].Phase)
	case r.Cause != "":
		return ": " + r.Cause
	}
	return ""
}

func atMost[N int | time.Duration](failures *[]string, name string, figure N, bound *N) {
	if bound != nil && figure > *bound {
		*failures = append(*failures, fmt.Sprintf("%s is %v, expected at most %v", name, figure, *bound))
	}
}

func roundUp(d time.Duration) time.Duration {
	return (d + time.Millisecond - 1).Truncate(time.Millisecond)
}
