package actors

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// trouble is what is known of a key whose head message has failed or is held. The shard's lock
// guards it; a worker gets a copy.
type trouble struct {
	history policy.History
	err     error
	since   time.Time
	timer   *time.Timer
	buried  chan<- error // set if an operator wants the head dead-lettered
	held    bool         // by the breaker
	probe   bool         // the breaker lets its next attempt through
	last    bool         // a stop has made its next attempt the last
}

// setback is a worker's verdict on a head message that stays in its mailbox.
type setback struct {
	history policy.History
	err     error
	delay   time.Duration
	pending *verdict // of a strategy that times the restart itself
	held    bool     // by the breaker, with no attempt made
	endless bool     // it could be retried for ever
	giveUp  bool     // a stop hands the key's messages back
}

func (s *shard[M, R]) troubleOf(c *cell[M, R]) *trouble {
	if len(s.troubled) == 0 || s.troubled[c] == nil {
		return nil
	}
	return new(*s.troubled[c])
}

func (w *worker[M, R]) runTroubled(c *cell[M, R], head []envelope[M, R], past *trouble) {
	if past == nil {
		past = &trouble{}
	}
	if past.buried != nil {
		w.buryOnRequest(c, &head[0], *past)
		return
	}
	// A caller is better served by a quick error than by a wait, so the breaker holds no Ask.
	if w.kind.breaker.open.Load() && !past.probe && !past.last && !head[0].asked() {
		w.setback = &setback{history: past.history, err: past.err, held: true}
		return
	}
	w.run(c, head, *past)
}

// fail deals with the failure of the message at the head.
func (w *worker[M, R]) fail(c *cell[M, R], e *envelope[M, R], err error, past trouble) {
	k := w.kind
	var none R
	if k.gate.Forced() {
		w.setback = &setback{err: shutdown.ErrForced}
		return
	}
	if e.ticket != nil && e.ticket.state.Load() == queued {
		// It was the activation that failed. That is an attempt too, unless the message declines it.
		if _, _, declined := open(c, e); errors.Is(declined, ErrWithdrawn) {
			w.restartIfPanicked(c, err)
			w.consume(e, false)
			return
		}
	}
	if e.asked() {
		w.restartIfPanicked(c, err)
		e.ticket.finish(none, err)
		w.consume(e, true)
		return
	}

	if k.gate.Stopping() && errors.Is(err, supervisor.ErrStopping) {
		// The stop refused it a send. The message is not at fault, so no rule may dispose of it.
		e.ticket.requeue()
		w.setback = &setback{history: past.history, err: err, giveUp: true}
		return
	}

	history, d, pending := w.decide(c, err, past.history, past.last)
	if d.Directive == policy.DeadLetter {
		if failed := w.bury(c, e, err, history); failed != nil {
			err = fmt.Errorf("%w (and its dead letter was not stored: %w)", err, failed)
			k.logger.Warn("a dead letter was not stored, so its message stays", "key", c.key, "error", failed)
			d.Directive = policy.Park
		}
	}
	if d.Directive == policy.DeadLetter || d.Directive == policy.Skip {
		e.ticket.finish(none, nil)
		w.consume(e, true)
		return
	}
	if d.Directive == policy.Escalate {
		k.root.Fail(fmt.Errorf("kind %s escalated a failure of key %q: %w", k.name, c.key, err))
	}
	e.ticket.requeue()
	w.setback = &setback{
		history: history, err: err, delay: d.Delay, pending: pending,
		endless: !d.Counted || d.Directive == policy.Park,
		giveUp:  past.last || d.Directive == policy.Escalate,
	}
}

// decide asks the breaker and the policy about a failure, and makes their answer known.
func (w *worker[M, R]) decide(c *cell[M, R], err error, past policy.History, excused bool) (_ policy.History, _ policy.Decision, pending *verdict) {
	k := w.kind
	if errors.Is(err, ErrFull) {
		err = policy.Unavailable(err) // back-pressure is no fault of the message's
	}
	outage := !excused && k.breaker.fail(c.key, past, err)
	p, record := k.cfg.Policy, k.recordOf(c)
	if record != nil && past.Failures == 0 {
		past = record.history
	}
	if k.cfg.Strategy != nil && !excused && !outage && !errors.Is(err, policy.ErrUnavailable) && p.Telling(past, err) {
		p, pending = k.consult(c, record, err)
	} else if k.cfg.Strategy != nil && past.Parked {
		p = p.Always(policy.Park)
	}
	history, d := p.Decide(past, policy.Failure{
		Err: err, At: time.Now(), Chance: rand.Float64(), Excused: excused || outage,
		Shared: k.breaker.shared(c.key, past), Sink: k.cfg.DeadLetters != nil,
	})
	if record != nil {
		record.history = history.Next()
	}
	if k.counts.failures.Add(1); d.Fresh {
		c.actor = nil
		k.counts.restarts.Add(1)
	}

	level := slog.LevelDebug
	retried := d.Directive == policy.Retry || d.Directive == policy.Restart
	if past.Failures == 0 && !outage || !retried && !past.Parked {
		level = slog.LevelWarn
	}
	k.logPanic(c.key, err)
	k.logger.Log(k.ctx, level, "a message failed", "key", c.key, "error", err, "attempts", history.Attempts, "directive", d.Directive)
	k.publish(supervisor.Event{Type: supervisor.Decided, Key: c.key, Err: err, Decision: d, Attempts: history.Attempts})
	return history, d, pending
}

// restartIfPanicked deals with a failure that is not for the policy, such as one that goes to a caller.
func (w *worker[M, R]) restartIfPanicked(c *cell[M, R], err error) {
	if w.kind.logPanic(c.key, err) {
		c.actor = nil
		w.kind.counts.restarts.Add(1)
		restart := policy.Decision{Directive: policy.Restart, Fresh: true}
		w.kind.publish(supervisor.Event{Type: supervisor.Decided, Key: c.key, Err: err, Decision: restart})
	}
}

func (b *base) logPanic(key string, err error) bool {
	p, panicked := errors.AsType[*policy.PanicError](err)
	if panicked {
		b.logger.Error("a handler panicked", "key", key, "panic", p.Value, "stack", string(p.Stack))
	}
	return panicked
}

func (w *worker[M, R]) bury(c *cell[M, R], e *envelope[M, R], cause error, h policy.History) error {
	return guard.Call(func() error {
		letter, err := newLetter(c, e, cause, h)
		if err != nil {
			return err
		}
		if err = w.kind.cfg.DeadLetters.Put(&c.self, letter); err == nil {
			w.kind.counts.deadLetters.Add(1)
		}
		return err
	})
}

// setBack makes a cell wait. During a stop, nothing may wait without end.
func (s *shard[M, R]) setBack(c *cell[M, R], b *setback) {
	k := s.kind
	c.state = waiting
	if k.gate.Forced() {
		return
	}
	t := s.troubled[c]
	if t == nil {
		if s.troubled == nil {
			s.troubled = map[*cell[M, R]]*trouble{}
		}
		t = &trouble{since: time.Now()}
		s.troubled[c] = t
	}
	t.history, t.err, t.held, t.probe, t.buried = b.history, b.err, b.held, false, nil

	if k.gate.Stopping() && (t.last || b.held || b.endless || k.lastCall.Load()) {
		t.last, b.delay = true, min(b.delay, k.cfg.Policy.Backoff.Min)
	}
	switch {
	case b.giveUp:
		c.refused = true
		s.schedule(c)
		k.abandon(c.key, fmt.Sprintf("%d messages not handled after: %v", c.mail.Len(), b.err))
	case b.pending != nil && !t.last:
		if !b.pending.await(func() { k.wake(c, false) }) {
			s.schedule(c)
		}
	case !b.held:
		t.timer = time.AfterFunc(b.delay, func() { k.wake(c, false) })
	case t.last || !k.breaker.hold(c, t.history.Failures > 0):
		s.schedule(c)
	}
}

// recover forgets the trouble of a cell whose head has left.
func (s *shard[M, R]) recover(c *cell[M, R]) { delete(s.troubled, c) }

// wake ends a cell's wait, and reports whether it was waiting.
func (k *Kind[M, R]) wake(c *cell[M, R], probe bool) bool {
	s, _ := k.locate(c.key)
	s.mu.Lock()
	defer s.unlock()
	t := s.troubled[c]
	if t == nil || c.state != waiting {
		return false
	}
	t.probe = probe
	s.resume(c, t)
	return true
}

func (s *shard[M, R]) resume(c *cell[M, R], t *trouble) {
	if t.timer != nil {
		t.timer.Stop()
	}
	s.schedule(c)
}

func (b *base) abandon(key, reason string) {
	b.root.Abandon(shutdown.Unfinished{Part: shutdown.Key, Name: b.name + "/" + key, Reason: reason})
}
