package shutdown

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// The errors that a stop can end with, besides those of components.
var (
	ErrTimeout = errors.New("the stop passed its deadline")
	ErrForced  = errors.New("the stop was forced")
	ErrLost    = errors.New("in-memory work was lost")
)

// Outcome says how a stop ended.
type Outcome string

// The outcomes. Every one but Clean comes with an error.
const (
	Clean    Outcome = "clean"   // every step ran in order and nothing was lost
	Failed   Outcome = "failed"  // every step ran in order, after a failure or with a loss
	TimedOut Outcome = "timeout" // force took over at the deadline
	Forced   Outcome = "forced"  // force took over on request, or because a step failed
)

// Report is the account of one stop. Its counts cover the time from the moment the stop began.
type Report struct {
	Outcome  Outcome       `json:"outcome"`
	Duration time.Duration `json:"duration_ns"`
	Phases   []PhaseTime   `json:"phases"`
	// LastCall is set if half the timeout passed with work still in hand.
	LastCall bool `json:"last_call"`
	// LongestGap is the longest idle time, while settling, after which more work was admitted. A
	// figure near the quiet period means that the quiet period is too short.
	LongestGap time.Duration `json:"longest_gap_ns"`
	// Finished counts messages that were handled, rejected or dead-lettered.
	Finished int `json:"finished"`
	// HandedBack counts messages left with their broker, or whose caller was given an error.
	HandedBack int `json:"handed_back"`
	// Lost counts messages and actor states that existed only in memory and were discarded.
	Lost int `json:"lost"`
	// Unfinished names what was cut short or is still running.
	Unfinished []Unfinished `json:"unfinished,omitempty"`
	// Unlisted counts the keys left out of Unfinished, which names at most a thousand.
	Unlisted int `json:"unlisted,omitempty"`
}

// PhaseTime is the time spent in one phase.
type PhaseTime struct {
	Phase    Phase         `json:"phase"`
	Duration time.Duration `json:"duration_ns"`
}

// Unfinished names one thing that a stop did not see to its end.
type Unfinished struct {
	Part   Part   `json:"part"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Part is the sort of thing that an [Unfinished] names.
type Part string

// The parts of a runtime.
const (
	Component Part = "component"
	Key       Part = "key"
	Resource  Part = "resource"
)

// String lays the report out for a terminal, on several lines.
func (r Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "stop: %s in %v\n", r.Outcome, r.Duration.Round(time.Microsecond))
	for _, p := range r.Phases {
		fmt.Fprintf(&b, "  %-11s %v\n", p.Phase, p.Duration.Round(time.Microsecond))
	}
	if r.LastCall {
		b.WriteString("  last call was made\n")
	}
	fmt.Fprintf(&b, "  longest gap %v\n", r.LongestGap.Round(time.Microsecond))
	fmt.Fprintf(&b, "  finished %d, handed back %d, lost %d", r.Finished, r.HandedBack, r.Lost)
	for _, u := range r.Unfinished {
		fmt.Fprintf(&b, "\n  unfinished %s %q: %s", u.Part, u.Name, u.Reason)
	}
	if r.Unlisted > 0 {
		fmt.Fprintf(&b, "\n  and %d more keys", r.Unlisted)
	}
	return b.String()
}
