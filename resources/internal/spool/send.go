package spool

import (
	"cmp"
	"context"
	"time"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/resources/buffering"
)

const (
	// requestTimeout bounds a request, so that a dead connection cannot stop the sending for good.
	requestTimeout = 30 * time.Second
	// warnEvery keeps an outage from flooding the log.
	warnEvery = time.Minute
)

func (s *Spool[T]) open(ctx context.Context) error {
	if s.sink.Open != nil {
		if err := s.sink.Open(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed() {
		s.sender.Go(s.run)
	}
	return nil
}

// run flushes on a timer, and sooner when the queue is crowded, until the spool closes.
func (s *Spool[T]) run() {
	timer := time.NewTimer(s.cfg.Interval)
	defer timer.Stop()
	var warned time.Time
	for crowded, dropped := s.crowded, 0; ; {
		select {
		case <-timer.C:
		case <-crowded:
		case <-s.closing:
			return
		}
		refusal, err := s.flush(s.periodic, s.closed)
		timer.Reset(s.cfg.Interval)
		if crowded = s.crowded; err != nil {
			crowded = nil // a service that fails is not asked again at once
		}
		if now := s.counts(); (err != nil || now.Dropped > dropped) && !s.closed() && time.Since(warned) >= warnEvery {
			warned, dropped, now.Err = time.Now(), now.Dropped, cmp.Or(err, refusal)
			s.warn("telemetry is not getting through", now)
		}
	}
}

// flush sends what is queued now, until a request fails or enough reports true. Refusal is why the
// service turned some items away.
func (s *Spool[T]) flush(ctx context.Context, enough func() bool) (refusal, err error) {
	for left := s.counts().Pending; left > 0 && !enough(); {
		batch := s.take()
		if len(batch) == 0 {
			break
		}
		refused, err := s.send(ctx, batch)
		if err != nil && refused == 0 {
			s.putBack(batch)
			return refusal, err
		}
		s.settle(len(batch)-refused, refused)
		left, refusal = left-len(batch), cmp.Or(refusal, err)
	}
	return refusal, nil
}

func (s *Spool[T]) send(ctx context.Context, batch []T) (refused int, err error) {
	defer guard.Recover(&err)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, max(requestTimeout, s.cfg.FlushTimeout+time.Second))
	defer cancel()
	return s.sink.Send(ctx, batch)
}

func (s *Spool[T]) warn(message string, r buffering.Result) {
	logger := s.sink.Logger.With("resource", s.name, "pending", r.Pending, "dropped", r.Dropped)
	if r.Err != nil {
		logger = logger.With("error", r.Err)
	}
	logger.Warn(message)
}
