package actors

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// breaker runs a kind's [policy.Breaker]: it keeps the held cells and lets probes through.
type breaker[M, R any] struct {
	kind    *Kind[M, R]
	failing atomic.Bool // there has been a failure since the last success
	open    atomic.Bool

	mu     sync.Mutex // taken after a shard's
	streak policy.Streak
	// Held cells. Those that have not failed are probed first: if the trouble is a handful of bad
	// messages, any other key closes the breaker.
	untried, tried []*cell[M, R]
	prober         *time.Timer
}

// fail notes a failure and reports whether the breaker is open.
func (b *breaker[M, R]) fail(key string, past policy.History, err error) bool {
	k := b.kind
	if !k.cfg.Policy.Telling(past, err) {
		return b.open.Load()
	}
	b.mu.Lock()
	b.streak = k.cfg.Policy.Breaker.Fail(b.streak, key)
	b.failing.Store(true)
	open := b.streak.Open()
	opened := open && !b.open.Swap(true)
	b.mu.Unlock()
	if opened {
		k.logger.Warn("many keys are failing, so the kind is held until one succeeds", "error", err)
		k.publish(supervisor.Event{Type: supervisor.BreakerOpened, Err: err})
	}
	return open
}

func (b *breaker[M, R]) shared(key string, past policy.History) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.streak.Shared(key, past)
}

func (b *breaker[M, R]) succeed() {
	if b.failing.Load() {
		b.reset()
	}
}

func (b *breaker[M, R]) reset() {
	b.mu.Lock()
	b.streak = policy.Streak{}
	b.failing.Store(false)
	wasOpen := b.open.Swap(false)
	held := b.release()
	b.mu.Unlock()
	if wasOpen {
		b.kind.logger.Info("a key has succeeded, so the kind runs again")
		b.kind.publish(supervisor.Event{Type: supervisor.BreakerClosed})
	}
	for _, c := range held {
		b.kind.wake(c, false)
	}
}

// hold keeps a waiting cell, unless the breaker has closed meanwhile.
func (b *breaker[M, R]) hold(c *cell[M, R], tried bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !b.streak.Open():
		return false
	case tried:
		b.tried = append(b.tried, c)
	default:
		b.untried = append(b.untried, c)
	}
	if b.prober == nil {
		b.prober = time.AfterFunc(b.kind.cfg.Policy.Breaker.Probe, b.probe)
	}
	return true
}

func (b *breaker[M, R]) probe() {
	b.mu.Lock()
	line := &b.untried
	if len(*line) == 0 {
		line = &b.tried
	}
	if len(*line) == 0 {
		b.release()
		b.mu.Unlock()
		return
	}
	c := (*line)[0]
	*line = (*line)[1:]
	b.prober.Reset(b.kind.cfg.Policy.Breaker.Probe)
	b.mu.Unlock()
	b.kind.wake(c, true)
}

// release forgets the held cells and returns them. The caller holds the lock.
func (b *breaker[M, R]) release() []*cell[M, R] {
	if b.prober != nil {
		b.prober.Stop()
	}
	held := slices.Concat(b.tried, b.untried)
	b.untried, b.tried, b.prober = nil, nil, nil
	return held
}

func (b *breaker[M, R]) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.release()
}
