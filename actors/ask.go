package actors

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Ask sends a message and waits for the handler's reply and error. It is never retried.
//
// If the send is refused, or ctx or [Config.AskTimeout] ends the wait, the error matches
// [ErrNotHandled] or [ErrMaybeHandled] as well as its cause. Giving up does not cancel a handler
// that has started.
//
// A message that has not started by the last second, or the last quarter of a shorter time, is
// refused then. Otherwise a key under overload would start every message just as its caller gave
// up, and serve nobody.
func (k *Kind[M, R]) Ask(ctx context.Context, key string, message M) (R, error) {
	return k.ask(ctx, key, message, nil)
}

// ask asks with a message, or with a parcel that it leaves the caller to close.
func (k *Kind[M, R]) ask(ctx context.Context, key string, message M, parcel Parcel[M]) (reply R, err error) {
	from := k.senderOf(ctx)
	c := k.newCaller()
	defer k.callers.Put(c)
	t := k.newTicket(from)
	t.caller, t.parent, t.parcel = c, from.handler, parcel

	patience, err := k.post(ctx, key, envelope[M, R]{message, t}, from)
	if err != nil {
		return reply, fmt.Errorf("%w: %w", ErrNotHandled, err)
	}
	if from.handler != nil {
		defer from.handler.actor().lendSlot(ctx, patience)()
	}

	return k.await(ctx, key, c, t, patience)
}

// await waits for the answer to a ticket that has been queued, or withdraws it.
func (k *Kind[M, R]) await(ctx context.Context, key string, c *caller[R], t *ticket[M, R], patience time.Duration) (reply R, err error) {
	startBy := patience - lastMoment(k.cfg.AskTimeout)
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		startBy = min(startBy, left-lastMoment(left))
	}
	c.timer.Reset(startBy)
	defer c.timer.Stop()
	for started := false; err == nil; started = true {
		select {
		case a := <-c.answers:
			return a.reply, a.err
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-c.timer.C:
			if started {
				err = fmt.Errorf("no reply in %v: %w", k.cfg.AskTimeout, context.DeadlineExceeded)
			} else if t.state.CompareAndSwap(queued, abandoned) {
				return reply, fmt.Errorf("%w: ask %s %q: %w", ErrNotHandled, k.name, key, errTooLate)
			}
			c.timer.Reset(patience - startBy)
		}
	}
	if fate := t.withdraw(); fate != nil {
		return reply, fmt.Errorf("%w: ask %s %q: %w", fate, k.name, key, err)
	}
	a := <-c.answers // it was on its way
	return a.reply, a.err
}

// lastMoment is the part of a wait in which a message no longer starts.
func lastMoment(wait time.Duration) time.Duration { return min(wait/4, time.Second) }

var errTooLate = fmt.Errorf("it did not start in time for a reply: %w", context.DeadlineExceeded)

// post queues an Ask's message and returns what is left of the timeout.
func (k *Kind[M, R]) post(ctx context.Context, key string, e envelope[M, R], from sender) (time.Duration, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	for f := from.handler; f != nil; f = f.asker() {
		if waiter := f.actor(); waiter.kind == &k.base && waiter.key == key {
			return 0, fmt.Errorf("ask %s %q: %w", k.name, key, ErrCycle)
		}
	}
	err := k.send(ctx, key, e, from, false)
	if !errors.Is(err, ErrFull) {
		return k.cfg.AskTimeout, err
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, k.cfg.AskTimeout)
	defer cancel()
	err = k.send(ctx, key, e, from, true)
	return k.cfg.AskTimeout - time.Since(began), err
}

// lendSlot frees the concurrency slot of a handler that waits, until the returned function is called.
func (s *self) lendSlot(ctx context.Context, patience time.Duration) (reclaim func()) {
	if s.asking.Add(1) == 1 {
		s.kind.dispatcher.Lend()
	}
	return func() {
		if s.asking.Add(-1) == 0 {
			s.kind.dispatcher.Reclaim(ctx, patience)
		}
	}
}

// caller is the waiting side of an Ask. It goes back to the pool with its channel empty.
type caller[R any] struct {
	answers chan answer[R]
	timer   *time.Timer
}

type answer[R any] struct {
	reply R
	err   error
}

func (c *caller[R]) answer(reply R, err error) { c.answers <- answer[R]{reply, err} }

func (k *Kind[M, R]) newCaller() *caller[R] {
	if c, ok := k.callers.Get().(*caller[R]); ok {
		return c
	}
	c := &caller[R]{answers: make(chan answer[R], 1), timer: time.NewTimer(k.cfg.AskTimeout)}
	c.timer.Stop()
	return c
}
