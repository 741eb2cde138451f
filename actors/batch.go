package actors

import (
	"context"
	"errors"
	"fmt"
)

// handleBatch is handle for a [Batcher].
func (w *worker[M, R]) handleBatch(c *cell[M, R], batcher Batcher[M, R], mail []envelope[M, R]) error {
	defer func() {
		clear(w.calls)
		w.calls, w.places = w.calls[:0], w.places[:0]
	}()
	if err := w.gather(c, mail); err != nil || len(w.calls) == 0 {
		return err
	}
	var handled int
	var broken bool
	if w.kind.telemetry != nil {
		handled, broken = w.receiveBatchObserved(c, batcher)
	} else {
		handled, broken = w.receiveBatch(c, batcher)
	}

	var failure error
	for i := range w.calls {
		call, e := &w.calls[i], &mail[w.places[i]]
		switch {
		case i >= handled, failure != nil && !call.Asked:
			e.ticket.requeue()
			continue
		case final(call.Err):
			w.kind.breaker.succeed()
		case call.Asked:
			if c.actor != nil { // once for the batch
				w.restartIfPanicked(c, call.Err)
			}
		default:
			failure = call.Err
			w.consumeUpTo(mail, w.places[i])
			continue
		}
		e.ticket.finish(call.Reply, call.Err)
		if failure == nil {
			w.consumeUpTo(mail, w.places[i]+1)
		}
	}
	if failure == nil || !broken || len(w.calls) == 1 {
		return failure
	}
	// Any of the calls may have broken the batch. The head is blamed only if it fails alone, which
	// is how it runs after a setback.
	if c.actor != nil {
		w.restartIfPanicked(c, failure)
	}
	mail[w.consumed].ticket.requeue()
	w.setback = &setback{err: failure}
	return nil
}

// gather opens the turn's messages as calls. It stops before one that fails to open, and returns
// that failure if the message is at the head.
func (w *worker[M, R]) gather(c *cell[M, R], mail []envelope[M, R]) error {
	for i := range mail {
		e := &mail[i]
		ctx, message, err := open(c, e)
		switch {
		case err == nil:
			w.calls = append(w.calls, Call[M, R]{Context: ctx, Message: message, Asked: e.asked()})
			w.places = append(w.places, i)
		case errors.Is(err, ErrWithdrawn):
			if len(w.calls) == 0 {
				w.consume(e, false)
			}
		case len(w.calls) > 0:
			e.ticket.requeue()
			return nil
		case final(err):
			var none R
			e.ticket.finish(none, err)
			w.consume(e, true)
		default:
			return err
		}
	}
	return nil
}

// receiveBatch makes the call. If the call as a whole is broken, every message has its error.
func (w *worker[M, R]) receiveBatch(c *cell[M, R], batcher Batcher[M, R]) (handled int, broken bool) {
	err := w.kind.bounded(&c.self, func(ctx context.Context) error {
		if handled = batcher.ReceiveBatch(ctx, w.calls); handled < 1 || handled > len(w.calls) {
			return fmt.Errorf("ReceiveBatch returned %d for %d calls", handled, len(w.calls))
		}
		return nil
	})
	if err == nil {
		return handled, false
	}
	for i := range w.calls {
		w.calls[i].Err = err
	}
	return len(w.calls), true
}

// consumeUpTo consumes messages that have all ended, in a batch or before it.
func (w *worker[M, R]) consumeUpTo(mail []envelope[M, R], end int) {
	for w.consumed < end {
		w.consume(&mail[w.consumed], true)
	}
}
