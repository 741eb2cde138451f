package model

import (
	"fmt"
	"time"

	"github.com/lull-go/lull/supervisor/policy"
)

// trouble is what is known of a key whose head has failed or is held.
type trouble struct {
	history policy.History
	probe   bool // the breaker lets its next attempt through
	last    bool // a stop has made its next attempt the last
}

// setback says why a head stays in its mailbox.
type setback struct {
	history policy.History
	delay   time.Duration
	held    bool // by the breaker, with no attempt made
	endless bool // it could be retried for ever
	giveUp  bool
}

// fail asks the breaker and the policy about a failed call, and does as they say.
func (s *sim) fail(c *cell) {
	name, err, past := c.key.String(), c.call.err, c.past.history
	excused := c.past.last || s.noteFailure(name, past, err)
	if c.record != nil && past.Failures == 0 {
		past = *c.record
	}
	history, d := s.policy.Decide(past, policy.Failure{
		Err: err, At: s.instant(), Chance: s.chance.Float64(), Excused: excused,
		Shared: s.breaker.streak.Shared(name, past), Sink: !s.Kind.NoSink,
	})
	if d.Fresh {
		if s.Restarts++; s.policy.Intensity.Within > 0 {
			c.record = new(history.Next())
		}
	}
	d = s.decided("key "+name, err, history, d)

	if d.Directive == policy.DeadLetter || d.Directive == policy.Skip {
		s.dispose(c, d.Directive)
		return
	}
	if d.Directive == policy.Escalate {
		s.fatal(fmt.Errorf("the kind escalated a failure of key %q: %w", name, err))
	}
	giveUp := c.past.last || d.Directive == policy.Escalate
	if c.cutOff && (!giveUp || c.first.durable) {
		s.Repeated++
	}
	s.setBack(c, setback{history: history, delay: d.Delay, endless: !d.Counted || d.Directive == policy.Park, giveUp: giveUp})
}

// dispose ends a head unhandled.
func (s *sim) dispose(c *cell, directive policy.Directive) {
	all, healthy := &s.DeadLettered, &s.HealthyDeadLettered
	if directive == policy.Skip {
		all, healthy = &s.Skipped, &s.Lost
	}
	if *all++; c.first.poison == nil {
		*healthy++
	}
	s.consume(c)
	s.endTurn(c)
}

// setBack makes a key wait. During a stop, nothing may wait without end.
func (s *sim) setBack(c *cell, b setback) {
	if c.trouble == nil {
		c.trouble = new(trouble)
		s.kind.troubled++
	}
	t := c.trouble
	c.state, t.history, t.probe = waiting, b.history, false
	if s.root.stopping && (t.last || b.held || b.endless || s.kind.lastCall) {
		t.last, b.delay = true, min(b.delay, s.policy.Backoff.Min)
	}
	switch {
	case b.giveUp:
		s.explain("key "+c.key.String(), "the stop gives up on it, with %d messages unhandled", c.length)
		c.refused = true
		s.kind.schedule(c)
	case !b.held:
		s.set(&c.alarm, b.delay)
	case t.last:
		s.kind.schedule(c)
	default:
		s.hold(c)
	}
}

func (s *sim) wake(c *cell, probe bool) {
	if c.state == waiting {
		c.trouble.probe = probe
		s.cancel(&c.alarm)
		s.kind.schedule(c)
	}
}

// hurry gives every key that is backing off, parked or held one last attempt, now.
func (s *sim) hurry() {
	for _, c := range s.kind.cells() {
		if c.trouble != nil {
			c.trouble.last = true
			s.wake(c, false)
		}
	}
}

// breaker keeps the held keys. Those that have not failed are probed first.
type breaker struct {
	streak         policy.Streak
	untried, tried []*cell
	prober         alarm
}

// noteFailure reports whether the breaker is open after a failure.
func (s *sim) noteFailure(key string, past policy.History, err error) bool {
	b := &s.breaker
	if !b.streak.Open() && s.policy.Telling(past, err) {
		if b.streak = s.policy.Breaker.Fail(b.streak, key); b.streak.Open() {
			s.Timeline.open().Held = true
			s.explain("breaker", "opens")
		}
	}
	return b.streak.Open()
}

func (s *sim) succeed() {
	b := &s.breaker
	wasOpen := b.streak.Open()
	if b.streak = (policy.Streak{}); !wasOpen {
		return
	}
	s.explain("breaker", "closes, and releases %d keys", len(b.tried)+len(b.untried))
	s.cancel(&b.prober)
	for _, c := range append(b.tried, b.untried...) {
		s.wake(c, false)
	}
	b.tried, b.untried = nil, nil
}

func (s *sim) hold(c *cell) {
	b := &s.breaker
	if c.trouble.history.Failures > 0 {
		b.tried = append(b.tried, c)
	} else {
		b.untried = append(b.untried, c)
	}
	if b.prober.slot == 0 {
		s.set(&b.prober, s.policy.Breaker.Probe)
	}
}

func (s *sim) probe() {
	line := &s.breaker.untried
	if len(*line) == 0 {
		line = &s.breaker.tried
	}
	if len(*line) > 0 {
		s.wake((*line)[0], true)
		*line = (*line)[1:]
		s.set(&s.breaker.prober, s.policy.Breaker.Probe)
	}
}
