package spool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/shutdown"
)

// listenerGrace is the longest that an observer or a logger can delay a stop.
const listenerGrace = 100 * time.Millisecond

// cut is why the last flush was ended early.
type cut struct {
	error
	outcome buffering.Outcome
}

var (
	errTimeout = cut{fmt.Errorf("the last flush ran out of time: %w", context.DeadlineExceeded), buffering.Timeout}
	errForced  = cut{shutdown.ErrForced, buffering.Cancelled}
)

// Close runs the last flush now, or waits for the one that has begun. If ctx ends first, that ends
// the flush and its error is returned, with or without FailStop.
func (s *Spool[T]) Close(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { s.end(cut{context.Cause(ctx), buffering.Cancelled}) })()
	s.finish(s.cfg.FlushTimeout, errTimeout)
	if s.result.Outcome == buffering.Cancelled && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := s.verdict(); err != nil {
		return fmt.Errorf("close %s: %w", s.name, err)
	}
	return nil
}

// finishWithin leaves a quarter of the root's time for closing, so that a stalled service cannot
// make the stop miss its deadline. It ignores cancellation, because an abort follows that and gives
// the same flush a shorter limit.
func (s *Spool[T]) finishWithin(ctx context.Context, why cut) {
	limit := s.cfg.FlushTimeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/4*3)
	}
	s.finish(limit, why)
}

// finish begins the last flush unless it has begun, and waits for it. Of several callers, the one
// whose limit passes first ends it.
func (s *Spool[T]) finish(limit time.Duration, why cut) {
	// A request in flight gets time to be answered: cancelled and sent again, it might count twice.
	defer time.AfterFunc(limit/2, s.interrupt).Stop()
	defer time.AfterFunc(limit, func() { s.end(why) }).Stop()
	s.mu.Lock()
	first := !s.closed()
	if first {
		close(s.closing)
	}
	s.mu.Unlock()
	if first {
		s.sender.Wait()
		s.result = s.flushLast()
		s.announce(min(listenerGrace, limit/6))
		close(s.done)
	}
	<-s.done
}

func (s *Spool[T]) flushLast() buffering.Result {
	refusal, err := error(nil), s.invalid
	if s.root == nil {
		err = errors.New("it was never attached to a runtime")
	} else if err == nil {
		refusal, err = s.flush(s.life, func() bool { return false })
	}
	r := s.counts()
	why, wasCut := errors.AsType[cut](context.Cause(s.life))
	switch {
	case r.Pending == 0 && refusal == nil:
		r.Outcome = buffering.Success
	case r.Pending > 0 && wasCut:
		r.Outcome, r.Err = why.outcome, why.error
	default:
		r.Outcome, r.Err = buffering.Failure, cmp.Or(err, refusal)
	}
	s.end(nil)
	return r
}

// announce tells the report, the log and the observer of the result.
func (s *Spool[T]) announce(grace time.Duration) {
	r := s.result
	var listeners []func()
	if s.cfg.Observer != nil {
		listeners = append(listeners, func() { s.cfg.Observer(r) })
	}
	if s.root != nil && r.Pending+r.Dropped > 0 {
		listeners = append(listeners, func() { s.warn("telemetry was lost", r) })
		if r.Outcome != buffering.Success {
			s.root.Abandon(shutdown.Unfinished{Part: shutdown.Resource, Name: s.name, Reason: summary(r)})
		}
	}
	returned := make(chan struct{}, len(listeners))
	for _, listener := range listeners {
		called := make(chan struct{})
		go func() {
			defer func() { returned <- struct{}{} }()
			close(called)
			if err := guard.Call(func() error { listener(); return nil }); err != nil && s.root != nil {
				_ = guard.Call(func() error { s.warn("a telemetry observer panicked", buffering.Result{Err: err}); return nil })
			}
		}()
		<-called
	}
	late := time.After(grace)
	for range listeners {
		select {
		case <-returned:
		case <-late:
			return
		}
	}
}

// verdict is the error, if any, that the result gives the stop.
func (s *Spool[T]) verdict() error {
	if s.result.Outcome == buffering.Success || !s.cfg.FailStop && s.root != nil {
		return nil
	}
	return fmt.Errorf("%w: %s: %w", shutdown.ErrLost, summary(s.result), s.result.Err)
}

func summary(r buffering.Result) string {
	return fmt.Sprintf("%s, with %d pending and %d dropped", r.Outcome, r.Pending, r.Dropped)
}
