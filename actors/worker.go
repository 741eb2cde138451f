package actors

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/telemetry"
	"github.com/lull-go/lull/mailbox"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

const (
	turnLength  = 256 // messages that a key handles before the next key has its turn
	visitLength = 256 // turns that a worker takes in a shard before it looks at the others
)

// worker runs cells. A turn takes a view of a cell's mail under the shard's lock, handles it with
// the lock released, and books the result in the same locked step that takes the next cell.
type worker[M, R any] struct {
	*mailbox.Worker
	kind *Kind[M, R]
	// begun counts the messages that this worker has ever begun. It lets a force tell which of a
	// turn's messages are done, and the janitor see a handler that is stuck.
	begun atomic.Uint64
	turn

	// Guarded by the lock of the shard being served.
	cell   *cell[M, R]
	before uint64 // begun, as the turn began
	seen   sighting

	calls  []Call[M, R]
	places []int // where each call's message stands in the turn's mail

	spans      []telemetry.Span // of the calls
	nextSample uint64           // the value of begun from which a plain Tell is due to be timed
}

// turn is the result of a turn.
type turn struct {
	consumed  int // messages that leave the mailbox
	uncounted int // those of them that took no capacity
	ends      admission.Ends
	setback   *setback // why the head must wait, if it must
	hookErr   error    // from Passivate
}

// sighting is the janitor's note on a worker.
type sighting struct {
	begun    uint64
	since    time.Time
	reported bool
}

func (k *Kind[M, R]) hire(w *mailbox.Worker) func(shard int) {
	return (&worker[M, R]{Worker: w, kind: k}).serve
}

func (w *worker[M, R]) serve(index int) {
	k := w.kind
	s := &k.shards[index]
	s.mu.Lock()
	s.workers, s.used = append(s.workers, w), true
	for turns := range visitLength {
		if s.inbox.Len() > 0 && (turns == 0 || s.first == nil) {
			s.sort()
		}
		c := s.take()
		if c == nil {
			break
		}
		w.cell, w.before, w.turn = c, w.begun.Load(), turn{}
		mail := c.mail.Front(turnLength)
		refused, past := c.refused, s.troubleOf(c)
		streaming := c == s.hot && 1 < len(mail) && c.mail.Len() < 2*turnLength
		s.unlock()

		w.Engage()
		switch {
		case len(mail) == 0:
			w.passivate(c)
		case refused:
			w.refuse(mail)
		case past == nil && !k.breaker.open.Load():
			w.run(c, mail, trouble{})
		default:
			w.runTroubled(c, mail[:1], past)
		}
		if streaming {
			w.Linger()
		}

		s.mu.Lock()
		if !s.closed {
			s.book(c, &w.turn)
		}
		if k.dispatcher.Saturated() {
			break
		}
	}
	w.cell = nil
	last := len(s.workers) - 1
	s.workers[slices.Index(s.workers, w)], s.workers[last] = s.workers[last], nil
	s.workers = s.workers[:last]
	s.unlock()
	k.limitResidents()
}

// book records a turn and decides where its cell goes next.
func (s *shard[M, R]) book(c *cell[M, R], t *turn) {
	c.mail.Drop(t.consumed, &s.buffers)
	s.freeRoom(c, t.consumed-t.uncounted)
	s.tally.Release(t.consumed, t.ends)
	s.finished += int64(t.ends.Finished)
	s.majority.vote(c, t.consumed)
	if len(s.troubled) > 0 && t.consumed > 0 {
		s.recover(c)
	}
	if c.leaving && s.endPassivation(c, t) {
		return
	}
	switch {
	case t.setback != nil:
		s.setBack(c, t.setback)
	case c.mail.Len() > 0:
		s.schedule(c)
	default:
		c.state, c.usedAt = idle, s.kind.residents.clock.Load()
		if s.retiring {
			s.evict(c)
		}
	}
}

// run handles mail from its head, until it is done or a message fails.
func (w *worker[M, R]) run(c *cell[M, R], mail []envelope[M, R], past trouble) {
	if err := w.handle(c, mail); err != nil {
		w.fail(c, &mail[w.consumed], err, past)
	}
}

// handle returns the failure of the first message that it has not consumed, if there is one.
func (w *worker[M, R]) handle(c *cell[M, R], mail []envelope[M, R]) (err error) {
	defer guard.Recover(&err)
	k := w.kind
	for w.consumed < len(mail) {
		// Counting before looking at the flag means that a force which finds this message not
		// begun also knows that it never will be.
		w.begun.Add(1)
		if k.gate.Forced() {
			return shutdown.ErrForced
		}
		e := &mail[w.consumed]
		if c.actor == nil {
			if err := w.activate(c); err != nil {
				return err
			}
		}
		if c.batches {
			return w.handleBatch(c, c.actor.(Batcher[M, R]), mail)
		}
		if e.ticket == nil && k.cfg.HandlerTimeout == 0 {
			if k.telemetry != nil && w.begun.Load() >= w.nextSample {
				return w.samplePlain(c, mail)
			}
			return w.handlePlain(c, mail)
		}
		ctx, message, err := open(c, e)
		if errors.Is(err, ErrWithdrawn) {
			w.consume(e, false)
			continue
		}
		var reply R
		if err == nil && k.telemetry != nil {
			reply, err = w.receiveObserved(ctx, c, message)
		} else if err == nil {
			reply, err = w.receive(ctx, c, message)
		}
		if !final(err) {
			return err
		}
		k.breaker.succeed()
		e.ticket.finish(reply, err)
		w.consume(e, true)
	}
	return nil
}

// handlePlain is handle's loop for a run of messages with no ticket and no timeout, the first of
// which has been counted as begun. It ends the turn at any other message.
func (w *worker[M, R]) handlePlain(c *cell[M, R], mail []envelope[M, R]) error {
	k, actor, ctx := w.kind, c.actor, context.Context(&c.self)
	// After a handler that blocked, nothing is in the cache. With its own index, the loop need not
	// wait for the worker before it can fetch the next message.
	for at := w.consumed; ; {
		if _, err := actor.Receive(ctx, mail[at].message); err != nil && !final(err) {
			return err
		}
		k.breaker.succeed()
		at++
		w.consumed = at
		if w.ends.Finished++; at == len(mail) || mail[at].ticket != nil {
			return nil
		}
		if w.begun.Add(1); k.gate.Forced() {
			return shutdown.ErrForced
		}
	}
}

// open begins an attempt at a message. It returns [ErrWithdrawn] for one that has ended instead.
func open[M, R any](c *cell[M, R], e *envelope[M, R]) (ctx context.Context, message M, err error) {
	t := e.ticket
	switch {
	case t == nil:
		return &c.self, e.message, nil
	case !t.begin():
		return nil, message, ErrWithdrawn
	case t.parcel == nil:
		return t, e.message, nil
	}
	defer guard.Recover(&err)
	if message, err = t.parcel.Open(); errors.Is(err, ErrWithdrawn) {
		t.handBack(err)
	}
	return t, message, err
}

func (w *worker[M, R]) receive(ctx context.Context, c *cell[M, R], message M) (R, error) {
	if timeout := w.kind.cfg.HandlerTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	return c.actor.Receive(ctx, message)
}

// bounded applies the handler timeout to a call that is not on the hot path.
func (b *base) bounded(ctx context.Context, call func(context.Context) error) error {
	if b.cfg.HandlerTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, b.cfg.HandlerTimeout)
		defer cancel()
	}
	return guard.Call(func() error { return call(ctx) })
}

func (w *worker[M, R]) activate(c *cell[M, R]) error {
	actor := w.kind.spawn(c.key)
	if hook, ok := actor.(Activator); ok {
		if err := w.kind.bounded(&c.self, hook.Activate); err != nil {
			return err
		}
		if w.kind.gate.Forced() {
			return shutdown.ErrForced
		}
	}
	c.actor = actor
	_, c.batches = actor.(Batcher[M, R])
	return nil
}

func (w *worker[M, R]) consume(e *envelope[M, R], handled bool) {
	w.consumed++
	if e.ticket == nil && handled {
		w.ends.Finished++
		return
	}
	if !e.counted() {
		w.uncounted++
	}
	e.ticket.count(&w.ends, handled)
}

// refuse hands back the mail of a key that a stop has given up on.
func (w *worker[M, R]) refuse(mail []envelope[M, R]) {
	for i := range mail {
		mail[i].ticket.handBack(errKeyRefused)
		w.consume(&mail[i], false)
	}
}

func (k *Kind[M, R]) reportSlow(key string, running time.Duration) {
	k.logger.Warn("a handler is taking unusually long", "key", key, "running", running)
	k.publish(supervisor.Event{Type: supervisor.SlowHandler, Key: key})
}
