package resources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/mailbox"
	"github.com/lull-go/lull/shutdown"
)

// lane writes one batch at a time. The writer's lock guards it.
type lane[T any] struct {
	queue   mailbox.Queue[*pending[T]]
	buffers mailbox.Buffers[*pending[T]]
	flying  []*pending[T]
	arrived sync.Cond
	ended   chan struct{}
}

// pending is an item on its way. Whoever moves it to settled, under the writer's lock, tells its
// sender.
type pending[T any] struct {
	item   T
	size   int
	state  pendingState
	result chan error  // for Write
	done   func(error) // for Submit
}

type pendingState uint8

const (
	queued pendingState = iota
	sent
	settled
)

// withdraw settles an item early and returns its fate, or nil if it was settled already.
func (p *pending[T]) withdraw() error {
	fate := [...]error{queued: ErrNotWritten, sent: ErrOutcomeUnknown, settled: nil}[p.state]
	p.state = settled
	return fate
}

func (w *Writer[T]) open(context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return nil // a force came first
	}
	w.refusal = nil
	for i := range w.lanes {
		l := &w.lanes[i]
		l.arrived.L, l.ended = &w.mu, make(chan struct{})
		go w.run(l)
	}
	return nil
}

func (w *Writer[T]) run(l *lane[T]) {
	defer close(l.ended)
	var items []T
	var results []error
	var told []*pending[T]
	for w.take(l, &items) {
		results = slices.Grow(results[:0], len(items))[:len(items)]
		w.write(items, results)
		told = w.settle(l, told[:0])
		for i, p := range told {
			if p != nil {
				w.tell(p, results[i])
			}
		}
		clear(items)
		clear(results)
		clear(told)
	}
}

// take waits for the next batch. It reports false when the lane has closed and is empty.
func (w *Writer[T]) take(l *lane[T], items *[]T) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	*items = (*items)[:0]
	for bytes := 0; len(l.flying) < w.cfg.MaxItems; {
		if l.queue.Len() == 0 {
			if len(l.flying) > 0 || w.refusal != nil {
				break
			}
			l.arrived.Wait()
			continue
		}
		p := l.queue.Front(1)[0]
		if p.state == settled { // its sender gave up
			l.queue.Drop(1, &l.buffers)
			w.release(p)
			continue
		}
		if bytes += p.size; bytes > w.cfg.MaxBytes {
			break
		}
		l.queue.Drop(1, &l.buffers)
		p.state = sent
		l.flying, *items = append(l.flying, p), append(*items, p.item)
	}
	return len(l.flying) > 0
}

func (w *Writer[T]) write(items []T, results []error) {
	ctx, cancel := context.WithTimeout(w.ctx, w.cfg.Timeout)
	defer cancel()
	err := w.telemetry.Flush(results, func() error {
		return guard.Call(func() error { return w.cfg.Write(ctx, items, results) })
	})
	if err == nil {
		return
	}
	fate := ErrOutcomeUnknown
	if errors.Is(err, ErrNotWritten) && !errors.Is(err, ErrOutcomeUnknown) {
		fate = ErrNotWritten
	}
	err = w.failure(fate, err)
	for i := range results {
		if results[i] == nil {
			results[i] = err
		}
	}
}

// settle ends the batch in flight. It returns its items, with nil for those settled already.
func (w *Writer[T]) settle(l *lane[T], told []*pending[T]) []*pending[T] {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range l.flying {
		if w.release(p); p.withdraw() == nil {
			p = nil
		}
		told = append(told, p)
	}
	clear(l.flying)
	l.flying = l.flying[:0]
	return told
}

func (w *Writer[T]) tell(p *pending[T], err error) {
	switch {
	case p.result != nil:
		p.result <- err
	case p.done != nil:
		if panicked := guard.Call(func() error { p.done(err); return nil }); panicked != nil {
			w.root.Logger().Error("a write's callback panicked", "writer", w.name, "error", panicked)
		}
	case err != nil && w.ctx.Err() == nil:
		phase := w.root.Phase()
		stopping := phase != shutdown.Preparing && phase != shutdown.Starting && phase != shutdown.Running
		w.root.Logger().Error("a submitted item was not written", "writer", w.name, "error", err)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.dropped == nil && stopping {
			w.dropped = fmt.Errorf("%w: %w", shutdown.ErrLost, err)
		}
	}
}

func (w *Writer[T]) flush(ctx context.Context) error {
	w.mu.Lock()
	w.refuse()
	w.mu.Unlock()
	for i := range w.lanes {
		select {
		case <-w.lanes[i].ended:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dropped
}

func (w *Writer[T]) abort(context.Context) {
	type failed struct {
		*pending[T]
		fate error
	}
	var cut []failed
	note := func(p *pending[T]) {
		if fate := p.withdraw(); fate != nil {
			cut = append(cut, failed{p, fate})
		}
	}
	w.mu.Lock()
	busy, repeated := false, w.ctx.Err() != nil
	w.cancel()
	w.refuse()
	for i := range w.lanes {
		busy = busy || len(w.lanes[i].flying) > 0
		for _, p := range w.lanes[i].flying {
			note(p)
		}
		for _, p := range w.lanes[i].queue.All {
			note(p)
		}
	}
	w.mu.Unlock()
	for _, f := range cut {
		w.tell(f.pending, w.failure(f.fate, shutdown.ErrForced))
	}
	unfinished := shutdown.Unfinished{Part: shutdown.Resource, Name: w.name}
	switch {
	case len(cut) > 0:
		unfinished.Reason = fmt.Sprintf("%d items were not confirmed as written", len(cut))
	case busy && !repeated:
		unfinished.Reason = "a write that nobody waits for had not returned"
	default:
		return
	}
	w.root.Abandon(unfinished)
}
