package subscription

import (
	"context"
	"fmt"
	"time"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// Wait returns once every append that was confirmed before the call has been handled.
func (s *Subscription) Wait(ctx context.Context) error {
	ctx, release, err := s.root.Lease(ctx)
	defer release()
	if err != nil {
		return err
	}
	head, err := s.cfg.Store.Head(ctx)
	for pause := 2 * time.Millisecond; err == nil; pause = min(2*pause, Poll) {
		var at eventstore.Position
		var moved <-chan struct{}
		if at, moved, err = s.progress(ctx); err != nil || at >= head {
			break
		}
		if s.suspended() {
			err = supervisor.ErrStopping
			break
		}
		s.appended(0) // the append may be another process's
		select {
		case <-moved:
		case <-time.After(pause):
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("wait for %s: %w", s.cfg.Name, err)
	}
	return nil
}

// suspended reports whether a stop has made it pointless to wait.
func (s *Subscription) suspended() bool {
	if s.lastCall.Load() || host.Gate(s.root).Forced() {
		return true
	}
	if r := s.run.Load(); r != nil {
		return r.suspended()
	}
	return s.cfg.Private && s.stopping()
}

// Lag returns the age of the oldest entry that has not been handled, or 0 if there is none.
func (s *Subscription) Lag(ctx context.Context) (time.Duration, error) {
	ctx, release, err := s.root.Lease(ctx)
	defer release()
	if err != nil {
		return 0, err
	}
	at, _, err := s.progress(ctx)
	if err != nil {
		return 0, err
	}
	next, err := s.cfg.Store.ReadLog(ctx, at, 1)
	if err != nil || len(next) == 0 {
		return 0, err
	}
	commit, err := next[0].Decode()
	if err != nil {
		return 0, err
	}
	return max(time.Since(commit.Time()), time.Nanosecond), nil
}

// progress returns how far the runner has come and, if it is here, a channel that closes when it
// has come further.
func (s *Subscription) progress(ctx context.Context) (eventstore.Position, <-chan struct{}, error) {
	if r := s.run.Load(); r != nil && r.live() {
		at, moved := r.progress()
		return at, moved, nil
	}
	if s.cfg.Private {
		return "", nil, nil
	}
	at, err := s.cfg.Store.Checkpoint(ctx, s.cfg.Name)
	return at, nil, err
}

// Rewind makes the subscription begin again at the start of the log, in whichever process runs it.
func (s *Subscription) Rewind(ctx context.Context) error {
	ctx, release, err := s.root.Lease(ctx)
	defer release()
	if err == nil && !s.cfg.Private {
		// A rewind waits out what is left of the claim, so a runner here lets that go first.
		if r := s.run.Load(); r != nil {
			r.End()
			select {
			case <-r.over:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		err = s.cfg.Store.Rewind(ctx, s.cfg.Name)
	}
	if r := s.run.Load(); r != nil && err == nil {
		r.End()
	}
	return err
}
