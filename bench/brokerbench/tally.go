package brokerbench

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/resources/producer"
)

const (
	// tallyKeys is how many keys the records take turns on.
	tallyKeys = 1000
	// tallyPatience is how long a run may make no progress before the rest counts as lost.
	tallyPatience = 20 * time.Second
)

// numberedMessages returns n messages from the given number on. Each value is its number, as text.
func numberedMessages(first, n int) []producer.Message {
	messages := make([]producer.Message, n)
	for i := range messages {
		number := first + i
		messages[i] = producer.Message{Key: "key-" + strconv.Itoa(number%tallyKeys), Value: fmt.Appendf(nil, "%012d", number)}
	}
	return messages
}

// tally is every engine's handler. It checks that each key's numbered messages come once, in order.
type tally struct {
	cost time.Duration // slept for each message
	keys [tallyKeys]struct {
		seen atomic.Int64
		_    [56]byte // a cache line each, so that checking does not slow parallel engines
	}
	misordered atomic.Int64
}

func (t *tally) handle(value []byte) {
	if t.cost > 0 {
		time.Sleep(t.cost)
	}
	number, err := strconv.Atoi(string(value))
	if err != nil || number < 0 || t.keys[number%tallyKeys].seen.Add(1) != int64(number/tallyKeys+1) {
		t.misordered.Add(1)
	}
}

func (t *tally) handled() (n int) {
	for i := range t.keys {
		n += int(t.keys[i].seen.Load())
	}
	return n
}

// await returns when n messages have been handled, or none has been for a long time.
func (t *tally) await(ctx context.Context, n int) error {
	for seen, progressed := 0, time.Now(); seen < n && time.Since(progressed) < tallyPatience; {
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if now := t.handled(); now > seen {
			seen, progressed = now, time.Now()
		}
	}
	return nil
}

func (t *tally) faults(published int) bench.Faults {
	return bench.Faults{Misordered: t.misordered.Load(), Lost: int64(max(published-t.handled(), 0))}
}

// measure times an engine that is starting, from its first message until n have been handled and
// acknowledged has returned. Joining a group is thus left out.
func (t *tally) measure(ctx context.Context, n int, acknowledged func() error) (bench.Sample, error) {
	if err := t.await(ctx, 1); err != nil {
		return bench.Sample{}, err
	}
	sample, err := bench.Measure(ctx, func() (int, error) {
		before := t.handled()
		if err := t.await(ctx, n); err != nil || t.handled() < n {
			return 0, err
		}
		return n - before, acknowledged()
	})
	sample.Faults = t.faults(n)
	return sample, err
}
