package policy

import (
	"math"
	"time"
)

// Strategy says which of a group's long-running children restart when one fails.
type Strategy string

// The strategies. The empty one is OneForOne.
const (
	OneForOne  Strategy = "one-for-one"  // the child alone
	OneForAll  Strategy = "one-for-all"  // every child
	RestForOne Strategy = "rest-for-one" // the child and those added after it
)

// Valid reports whether s is a strategy.
func (s Strategy) Valid() bool { return s == "" || s == OneForOne || s == OneForAll || s == RestForOne }

// Affected returns the range of children, from and up to but not including, that restart.
func (s Strategy) Affected(failed, children int) (from, to int) {
	switch s {
	case OneForAll:
		return 0, children
	case RestForOne:
		return failed, children
	default:
		return failed, failed + 1
	}
}

// DecideChild is [Policy.Decide] for a long-running child that failed after running for a time.
//
// A child has no attempts to use up. The directive is Restart, Park (restart at the longest delay),
// Escalate, or Skip (leave it stopped, which is also what a rule's DeadLetter means). A child that
// ran for longer than the longest delay starts its back-off afresh.
func (p Policy) DecideChild(h History, f Failure, ran time.Duration) (History, Decision) {
	if ran > p.Backoff.Max {
		h = h.Next()
	}
	directive := p.directive(f.Err, true)
	if directive == Retry || directive == DeadLetter && !p.ruled(f.Err) {
		directive = Restart
	} else if directive == DeadLetter {
		directive = Skip
	}
	p.Attempts = math.MaxInt
	return p.Always(directive).Decide(h, f)
}

// Always returns the policy with one directive for every error.
func (p Policy) Always(d Directive) Policy {
	p.Rules = []Rule{{When: func(error) bool { return true }, Then: d}}
	return p
}

func (p Policy) ruled(err error) bool {
	_, ok := p.rule(err)
	return ok
}

// rule returns the directive of the first rule that matches. A rule that panics matches nothing.
func (p Policy) rule(err error) (Directive, bool) {
	matches := func(r Rule) (ok bool) {
		defer func() { _ = recover() }()
		return r.When(err)
	}
	for _, r := range p.Rules {
		if matches(r) {
			return r.Then, true
		}
	}
	return "", false
}
