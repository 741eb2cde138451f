package model

import (
	"time"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/policy"
)

// The outcomes of a run, besides those of package shutdown.
const (
	Running shutdown.Outcome = "running" // no stop began
	Killed  shutdown.Outcome = "killed"  // the grace period ended before the stop did
)

// Figures are what a run is measured by.
type Figures struct {
	Handled int `json:"handled"`
	// Lost counts what no one will ever handle: mail in memory that a stop discarded, follow-ups
	// that were refused or came too late, and healthy messages that were skipped.
	Lost int `json:"lost"`
	// Repeated counts attempts that were cut off, by a timeout, a force or a kill, on a message
	// that runs again. Their effect may happen twice.
	Repeated int `json:"repeated"`
	// HandedBack counts records that a stop left with their broker.
	HandedBack   int `json:"handed_back"`
	Skipped      int `json:"skipped"`
	DeadLettered int `json:"dead_lettered"`
	// HealthyDeadLettered counts the dead letters that were not poison.
	HealthyDeadLettered int `json:"healthy_dead_lettered"`
	// Restarts counts those of keys' actors and of workers.
	Restarts int `json:"restarts"`
	// FailingCalls counts the calls made on the dependency while it had a fault.
	FailingCalls int `json:"failing_calls"`
	// PeakBacklog is the most messages that had arrived and not ended, those at the source included.
	PeakBacklog int `json:"peak_backlog"`
	// Downtime adds up the time for which each worker was not running.
	Downtime time.Duration `json:"downtime_ns"`
	// Recovery is the time from the end of the last fault until no key is failing, every worker
	// runs, and the backlog is back to what it was before the first. It is [NotRecovered] if the
	// run ended first.
	Recovery time.Duration `json:"recovery_ns"`
	// StopTime is how long the stop took.
	StopTime time.Duration `json:"stop_time_ns"`
}

// NotRecovered is the [Figures.Recovery] of a run that ended in trouble.
const NotRecovered time.Duration = -1

// worst combines two runs' figures.
func (f Figures) worst(g Figures) Figures {
	recovery := max(f.Recovery, g.Recovery)
	if min(f.Recovery, g.Recovery) == NotRecovered {
		recovery = NotRecovered
	}
	return Figures{
		Handled: min(f.Handled, g.Handled), Lost: max(f.Lost, g.Lost), Repeated: max(f.Repeated, g.Repeated),
		HandedBack: max(f.HandedBack, g.HandedBack), Skipped: max(f.Skipped, g.Skipped),
		DeadLettered: max(f.DeadLettered, g.DeadLettered), HealthyDeadLettered: max(f.HealthyDeadLettered, g.HealthyDeadLettered),
		Restarts: max(f.Restarts, g.Restarts), FailingCalls: max(f.FailingCalls, g.FailingCalls),
		PeakBacklog: max(f.PeakBacklog, g.PeakBacklog), Downtime: max(f.Downtime, g.Downtime),
		Recovery: recovery, StopTime: max(f.StopTime, g.StopTime),
	}
}

// Result is what came of one policy in one scenario.
type Result struct {
	Policy   string `json:"policy"`
	Scenario string `json:"scenario"`
	Seed     uint64 `json:"seed"`
	Figures
	Outcome shutdown.Outcome `json:"outcome"`
	// Cause is the error with which the stop ended.
	Cause    string               `json:"cause,omitempty"`
	StopAt   time.Duration        `json:"stop_at_ns,omitempty"`
	Phases   []shutdown.PhaseTime `json:"phases,omitempty"`
	LastCall bool                 `json:"last_call,omitempty"`
	// Failures says which expectations were not met, and why.
	Failures []string `json:"failures,omitempty"`
	Timeline Timeline `json:"-"`
}

// Timeline is a run in at most 256 equal steps, of which the last is cut short at End.
type Timeline struct {
	Step, End time.Duration
	Samples   []Sample
}

// Sample is one step of a [Timeline].
type Sample struct {
	Backlog, Handled int
	// Held is set if the breaker was open, and Down if a worker was not running.
	Held, Down bool
	Decisions  map[policy.Directive]int
}

const maxSamples = 256

func (t *Timeline) open() *Sample { return &t.Samples[len(t.Samples)-1] }

// edge is the end of the open sample.
func (t *Timeline) edge() time.Duration { return t.Step * time.Duration(len(t.Samples)) }

// extend opens a sample. A timeline that is full halves its resolution first.
func (t *Timeline) extend(next Sample) {
	if len(t.Samples) == maxSamples {
		for i := range maxSamples / 2 {
			a, b := t.Samples[2*i], t.Samples[2*i+1]
			a.Backlog, a.Handled, a.Held, a.Down = max(a.Backlog, b.Backlog), a.Handled+b.Handled, a.Held || b.Held, a.Down || b.Down
			for directive, n := range b.Decisions {
				a.count(directive, n)
			}
			t.Samples[i] = a
		}
		t.Samples, t.Step = t.Samples[:maxSamples/2], 2*t.Step
	}
	t.Samples = append(t.Samples, next)
}

func (s *Sample) count(d policy.Directive, n int) {
	if s.Decisions == nil {
		s.Decisions = map[policy.Directive]int{}
	}
	s.Decisions[d] += n
}
