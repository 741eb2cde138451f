package resources

import (
	"context"

	"github.com/lull-go/lull/supervisor"
)

// waiter is an item that waits for room. Items are let in strictly in order of arrival, or a stream
// of small ones would keep a large one out for ever.
type waiter[T any] struct {
	*pending[T]
	lane    *lane[T]
	verdict chan error // nil once the item is in its lane
}

// enter puts an item in its lane, or returns why not. It takes the lock.
func (w *Writer[T]) enter(ctx context.Context, p *pending[T], l *lane[T], wait bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.refusal != nil:
		return w.refusal
	case w.waiters.Len() == 0 && w.fits(p):
		w.push(p, l)
		return nil
	case !wait:
		return ErrFull
	}
	verdict := make(chan error, 1)
	place := w.waiters.PushBack(waiter[T]{p, l, verdict})
	w.mu.Unlock()
	select {
	case err := <-verdict:
		w.mu.Lock()
		return err
	case <-ctx.Done():
		w.mu.Lock()
	}
	if len(verdict) > 0 {
		return <-verdict
	}
	w.waiters.Remove(place)
	w.serveWaiters()
	return context.Cause(ctx)
}

// The methods below are called with the lock held.

func (w *Writer[T]) fits(p *pending[T]) bool {
	return w.count < w.cfg.MaxPending && w.bytes+p.size <= w.cfg.MaxPendingBytes
}

func (w *Writer[T]) push(p *pending[T], l *lane[T]) {
	w.count++
	w.bytes += p.size
	l.queue.Push(p, &l.buffers, false)
	l.arrived.Signal()
}

func (w *Writer[T]) release(p *pending[T]) {
	w.count--
	w.bytes -= p.size
	w.serveWaiters()
}

// serveWaiters lets in those that fit, or turns all away if the writer has closed.
func (w *Writer[T]) serveWaiters() {
	for w.waiters.Len() > 0 {
		next := w.waiters.Front().Value.(waiter[T])
		if w.refusal == nil {
			if !w.fits(next.pending) {
				return
			}
			w.push(next.pending, next.lane)
		}
		w.waiters.Remove(w.waiters.Front())
		next.verdict <- w.refusal
	}
}

// refuse closes the writer to new items.
func (w *Writer[T]) refuse() {
	w.refusal = supervisor.ErrStopping
	w.serveWaiters()
	for i := range w.lanes {
		w.lanes[i].arrived.Signal()
	}
}
