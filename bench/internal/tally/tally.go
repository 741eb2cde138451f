// Package tally checks numbered messages that take turns on some keys: number n is for key n % keys.
package tally

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/bench"
)

// Patience is how long a run may make no progress before the rest counts as lost.
const Patience = 20 * time.Second

// Tally checks that each key's messages come once, in order.
type Tally struct {
	keys, stride int
	seen         []atomic.Int32
	misordered   atomic.Int64
}

// New returns a tally that has seen nothing.
func New(keys int) *Tally {
	stride := 1
	if keys <= 1<<14 {
		stride = 16 // a cache line each, so that checking does not slow parallel engines
	}
	return &Tally{keys: keys, stride: stride, seen: make([]atomic.Int32, keys*stride)}
}

// Key returns the key of a number, among so many keys.
func Key(number, keys int) string { return "key-" + strconv.Itoa(number%keys) }

// Count notes that a message was handled.
func (t *Tally) Count(number int) {
	if number < 0 || int(t.seen[number%t.keys*t.stride].Add(1)) != number/t.keys+1 {
		t.misordered.Add(1)
	}
}

// Handled returns how many messages have been counted.
func (t *Tally) Handled() (n int) {
	for i := 0; i < len(t.seen); i += t.stride {
		n += int(t.seen[i].Load())
	}
	return n
}

// Await returns when n messages have been handled, or none has been for a long time.
func (t *Tally) Await(ctx context.Context, n int) error {
	for seen, progressed := 0, time.Now(); seen < n && time.Since(progressed) < Patience; {
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if now := t.Handled(); now > seen {
			seen, progressed = now, time.Now()
		}
	}
	return nil
}

// Faults returns what went wrong, given how many messages should have been handled.
func (t *Tally) Faults(due int) bench.Faults {
	return bench.Faults{Misordered: t.misordered.Load(), Lost: int64(max(due-t.Handled(), 0))}
}

// Measure times an engine that is starting, from its first message until n have been handled and
// acknowledged has returned. Joining a group is thus left out.
func (t *Tally) Measure(ctx context.Context, n int, acknowledged func() error) (bench.Sample, error) {
	if err := t.Await(ctx, 1); err != nil {
		return bench.Sample{}, err
	}
	sample, err := bench.Measure(ctx, func() (int, error) {
		before := t.Handled()
		if err := t.Await(ctx, n); err != nil || t.Handled() < n {
			return 0, err
		}
		return n - before, acknowledged()
	})
	sample.Faults = t.Faults(n)
	return sample, err
}
