package actors

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/lull-go/lull/internal/guard"
)

// tellSample is the mean number of messages that a worker handles for each plain Tell that it times.
const tellSample = 256

// samplePlain is handlePlain for one message, timed. The turn ends with it.
func (w *worker[M, R]) samplePlain(c *cell[M, R], mail []envelope[M, R]) error {
	w.nextSample = w.begun.Load() + rand.Uint64N(2*tellSample)
	defer w.kind.telemetry.Told(time.Now())
	return w.handlePlain(c, mail[:w.consumed+1])
}

// receiveObserved is receive, timed and traced.
func (w *worker[M, R]) receiveObserved(ctx context.Context, c *cell[M, R], message M) (_ R, err error) {
	ctx, span := w.kind.telemetry.Process(ctx)
	defer func() { span.End(failureOf(err)) }()
	defer guard.Recover(&err)
	return w.receive(ctx, c, message)
}

// receiveBatchObserved is receiveBatch, with each call timed and traced as lasting for all of it.
func (w *worker[M, R]) receiveBatchObserved(c *cell[M, R], batcher Batcher[M, R]) (handled int, broken bool) {
	for i := range w.calls {
		ctx, span := w.kind.telemetry.Process(w.calls[i].Context)
		w.calls[i].Context, w.spans = ctx, append(w.spans, span)
	}
	handled, broken = w.receiveBatch(c, batcher)
	for i, span := range w.spans {
		if i < handled {
			span.End(failureOf(w.calls[i].Err))
		} else {
			span.Postpone()
		}
	}
	clear(w.spans)
	w.spans = w.spans[:0]
	return handled, broken
}

// failureOf returns nil for a rejection, which is an answer.
func failureOf(err error) error {
	if final(err) {
		return nil
	}
	return err
}
