// Package policy decides what happens after a failure. Its decisions are pure functions of a
// history and a failure: the time and the random numbers are given to it.
package policy

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/lull-go/lull/internal/settings"
)

// Directive is what to do about a failure.
type Directive string

// The directives.
const (
	Retry      Directive = "retry"       // try again after a delay, ahead of the key's later messages
	Restart    Directive = "restart"     // the same, on a new actor
	Skip       Directive = "skip"        // acknowledge the message unhandled
	DeadLetter Directive = "dead-letter" // store it in the sink, then acknowledge it; with no sink, park
	Park       Directive = "park"        // try again at the longest delay, for as long as it takes
	Escalate   Directive = "escalate"    // fail the supervisor above
)

func (d Directive) valid() bool {
	return slices.Contains([]Directive{Retry, Restart, Skip, DeadLetter, Park, Escalate}, d)
}

// Policy says how failures are met. The zero value retries a message, restarts an actor that
// panics, then dead-letters or parks, and never skips a message or stops the runtime.
type Policy struct {
	// Attempts is how often a message may fail before it is dead-lettered. Default 5.
	Attempts int
	// Backoff spaces the attempts.
	Backoff Backoff
	// Rules pick a directive by error. The first that matches wins, and overrides the marks
	// [ErrMalformed] and [ErrUnknownType]. Default none.
	Rules []Rule
	// Intensity bounds restarts. Default: no bound.
	Intensity Intensity
	// Breaker holds a kind during an outage.
	Breaker Breaker
}

// Rule gives a directive to the errors that it matches.
type Rule struct {
	// When picks the errors: see [Is] and [As]. It is required.
	When func(error) bool
	// Then is what to do about them. It is required.
	Then Directive
}

// Is matches errors as [errors.Is] does.
func Is(target error) func(error) bool {
	return func(err error) bool { return errors.Is(err, target) }
}

// As matches errors of type E, as [errors.As] does.
func As[E error]() func(error) bool {
	return func(err error) bool {
		_, ok := errors.AsType[E](err)
		return ok
	}
}

// Intensity escalates when one child has restarted more than Restarts times within Within.
type Intensity struct {
	// Restarts is how many are allowed. Default 0.
	Restarts int
	// Within is the time over which they are counted. It is required, unless both fields are zero.
	Within time.Duration
}

// Resolve returns p with its defaults filled in, and its mistakes.
func (p Policy) Resolve() (Policy, error) {
	var c settings.Check
	var err error
	settings.Default(&c, "Attempts", &p.Attempts, 5)
	p.Backoff, err = p.Backoff.Resolve()
	c.Add("Backoff.", err)
	settings.Default(&c, "Breaker.Keys", &p.Breaker.Keys, 5)
	settings.Default(&c, "Breaker.Probe", &p.Breaker.Probe, 250*time.Millisecond)
	c.Require(p.Intensity == Intensity{} || p.Intensity.Restarts >= 0 && p.Intensity.Within > 0,
		"Intensity is %d restarts within %v: give a count of 0 or more and a positive time", p.Intensity.Restarts, p.Intensity.Within)
	for i, rule := range p.Rules {
		c.Require(rule.When != nil, "Rules[%d].When is nil: use policy.Is or policy.As", i)
		c.Require(rule.Then.valid(), "Rules[%d].Then is %q, which is not a directive", i, rule.Then)
	}
	return p, c.Err()
}

// History is what a child has been through. The zero value is a clean record.
type History struct {
	Failures int  // of the present message; they set the delay
	Attempts int  // those of its failures that count against it
	Parked   bool // whether it has been parked
	restarts []time.Time
}

// Next returns the history with which the child's next message begins.
func (h History) Next() History { return History{restarts: h.restarts} }

// Failure is one failed attempt and its circumstances.
type Failure struct {
	Err    error
	At     time.Time
	Chance float64 // a random number in [0, 1), for jitter
	// Excused is set if the failure counts toward nothing: the breaker is open, or this is the
	// extra attempt at a stop.
	Excused bool
	// Shared is [Streak.Shared]. Traffic may be too light to open the breaker, so such a failure
	// does not use a message's last attempt before the dead-letter sink.
	Shared bool
	// Sink is set if there is somewhere to put a dead letter.
	Sink bool
}

// Decision is a policy's answer.
type Decision struct {
	Directive Directive
	// Delay is the wait before the next attempt. For DeadLetter it applies if the sink fails.
	Delay time.Duration
	// Fresh is set if the actor must be replaced, whatever happens to the message.
	Fresh bool
	// Counted is set if the failure used an attempt.
	Counted bool
}

// Decide returns the decision on a failure and the history after it. The policy must have been
// resolved.
func (p Policy) Decide(h History, f Failure) (History, Decision) {
	_, panicked := errors.AsType[*PanicError](f.Err)
	d := Decision{Directive: p.directive(f.Err, panicked)}
	d.Fresh = panicked || d.Directive == Restart
	h.Failures++

	if d.Directive == Retry || d.Directive == Restart {
		inDoubt := f.Shared && f.Sink && h.Attempts+1 >= p.Attempts
		d.Counted = !f.Excused && !inDoubt && !errors.Is(f.Err, ErrUnavailable)
	}
	if d.Counted {
		if h.Attempts++; h.Attempts >= p.Attempts {
			d.Directive = DeadLetter
		}
		if d.Fresh && p.tooIntense(&h, f.At) {
			d.Directive = Escalate
		}
	}
	if d.Directive == DeadLetter && !f.Sink {
		d.Directive = Park
	}
	h.Parked = h.Parked || d.Directive == Park
	d.Delay = p.Backoff.Delay(h.Failures, f.Chance)
	if h.Parked {
		d.Delay = p.Backoff.Delay(math.MaxInt32, f.Chance)
	}
	return h, d
}

// Telling reports whether a failure says anything about an outage. The breaker hears only those
// that do: not a message known to be bad, and not one that a rule deals with for good.
func (p Policy) Telling(h History, err error) bool {
	d := p.directive(err, false)
	return !h.Parked && (d == Retry || d == Restart)
}

func (p Policy) directive(err error, panicked bool) Directive {
	if directive, ok := p.rule(err); ok {
		return directive
	}
	switch {
	case errors.Is(err, ErrUnknownType):
		return Park
	case errors.Is(err, ErrMalformed):
		return DeadLetter
	case panicked:
		return Restart
	default:
		return Retry
	}
}

func (p Policy) tooIntense(h *History, now time.Time) bool {
	if p.Intensity.Within == 0 {
		return false
	}
	h.restarts = slices.DeleteFunc(slices.Clone(h.restarts), func(t time.Time) bool { return now.Sub(t) >= p.Intensity.Within })
	h.restarts = append(h.restarts, now)
	return len(h.restarts) > p.Intensity.Restarts
}
