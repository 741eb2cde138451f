package bench_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/internal/traffic"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type sendFunc func(key string, m bench.Message) error

func (f sendFunc) Send(key string, m bench.Message) error { return f(key, m) }
func (sendFunc) Close() error                             { return nil }

// inline returns an engine whose Send calls deliver, one call at a time, counting calls from 1.
func inline(deliver func(n int, key string, m bench.Message, handle func(bench.Message))) bench.Engine {
	return bench.Engine{Name: "inline", Open: func(s bench.Setup) (bench.Dispatcher, error) {
		turn, n := make(chan struct{}, 1), 0
		return sendFunc(func(key string, m bench.Message) error {
			turn <- struct{}{}
			n++
			deliver(n, key, m, s.Handle)
			<-turn
			return nil
		}), nil
	}}
}

func faithful(_ int, _ string, m bench.Message, handle func(bench.Message)) { handle(m) }

func runOnce(t *testing.T, load bench.Load, engines ...bench.Engine) bench.Result {
	t.Helper()
	report, err := bench.Run(t.Context(), bench.Options{Runs: 1}, bench.Dispatch{Load: load}.On(engines...))
	require.NoError(t, err)
	return report.Results[0]
}

func virtually(t *testing.T, load bench.Load, e bench.Engine) (result bench.Result) {
	t.Helper()
	fakeclock.Test(t, func(t *testing.T) { result = runOnce(t, load, e) })
	return result
}

func TestFaultyEnginesAreCaught(t *testing.T) {
	var held bench.Message
	drop := func(n int, _ string, m bench.Message, handle func(bench.Message)) {
		if n != 50 {
			handle(m)
		}
	}
	oneKey := bench.Load{Keys: 1, Senders: 1, Messages: 100}
	for name, c := range map[string]struct {
		load    bench.Load
		deliver func(int, string, bench.Message, func(bench.Message))
		want    bench.Faults
	}{
		"none":                   {oneKey, faithful, bench.Faults{}},
		"a drop":                 {oneKey, drop, bench.Faults{Lost: 1}},
		"a drop among many keys": {bench.Load{Keys: 20, Messages: 100}, drop, bench.Faults{Lost: 1}},
		"a drop while warming":   {bench.Load{Keys: 80, Messages: 100}, drop, bench.Faults{Lost: 1}},
		"a dropped ask":          {bench.Load{Keys: 20, Messages: 100, Ask: true}, drop, bench.Faults{Lost: 1}},
		"a swap": {oneKey, func(n int, _ string, m bench.Message, handle func(bench.Message)) {
			if n == 50 {
				held = m
				return
			}
			if handle(m); n == 51 {
				handle(held)
			}
		}, bench.Faults{Misordered: 1}},
		"a repeat that hides a drop": {oneKey, func(n int, _ string, m bench.Message, handle func(bench.Message)) {
			if n != 50 {
				held = m
			}
			handle(held)
		}, bench.Faults{Misordered: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, virtually(t, c.load, inline(c.deliver)).Rows[0].Faults())
		})
	}
}

func TestAnEngineThatOverlapsAKeysMessagesIsCaught(t *testing.T) {
	unlocked := bench.Engine{Open: func(s bench.Setup) (bench.Dispatcher, error) {
		return sendFunc(func(_ string, m bench.Message) error { s.Handle(m); return nil }), nil
	}}
	faults := virtually(t, bench.Load{Keys: 1, Messages: 10, Cost: traffic.Fixed(time.Millisecond)}, unlocked).Rows[0].Faults()
	require.Positive(t, faults.Overlapped)
	require.Zero(t, faults.Lost+faults.Misordered)
}

func TestTheClockStopsAtTheLastMessageHandled(t *testing.T) {
	queued := bench.Engine{Open: func(s bench.Setup) (bench.Dispatcher, error) {
		q := &queue{messages: make(chan bench.Message, 1000)}
		q.Go(func() {
			for m := range q.messages {
				s.Handle(m)
			}
		})
		return q, nil
	}}
	row := virtually(t, bench.Load{Keys: 5, Messages: 100, Cost: traffic.Fixed(time.Millisecond)}, queued).Rows[0]
	require.InDelta(t, 1000, row.Median(bench.OpsPerSec), 0.001)
	require.InEpsilon(t, 99*time.Millisecond, row.Median(bench.P99), 0.01)
}

// queue takes messages at once, and is slow to close.
type queue struct {
	sync.WaitGroup
	messages chan bench.Message
}

func (q *queue) Send(_ string, m bench.Message) error { q.messages <- m; return nil }

func (q *queue) Close() error {
	close(q.messages)
	q.Wait()
	time.Sleep(time.Minute)
	return nil
}

func TestAClosedLoopLastsAboutItsDuration(t *testing.T) {
	sent := 0
	count := func(n int, _ string, m bench.Message, handle func(bench.Message)) { sent = n; handle(m) }
	virtually(t, bench.Load{Keys: 2, Cost: traffic.Fixed(time.Millisecond), Duration: time.Second}, inline(count))
	require.InDelta(t, 1250, sent, 250, "a second's worth, and the shorter rounds that size it")
}

func TestTheFloorAndCeilingFollowFromTheHandlersTime(t *testing.T) {
	var skew bench.Skew
	require.NoError(t, skew.UnmarshalText([]byte("hot:0.25")))
	result := virtually(t, bench.Load{Keys: 10, Skew: skew, Messages: 10, Cost: traffic.Fixed(time.Millisecond)}, inline(faithful))
	require.InEpsilon(t, 1000, result.Floor, 0.001)
	require.InEpsilon(t, 4000, result.Ceiling, 0.03)
}

func TestASendsErrorEndsTheRun(t *testing.T) {
	refused := errors.New("refused")
	e := bench.Engine{Name: "mine", Open: func(bench.Setup) (bench.Dispatcher, error) {
		return sendFunc(func(string, bench.Message) error { return refused }), nil
	}}
	_, err := bench.Run(t.Context(), bench.Options{}, bench.Dispatch{Name: "load", Load: bench.Load{Duration: time.Millisecond}}.On(e))
	require.ErrorIs(t, err, refused)
	require.ErrorContains(t, err, "load: mine: ")
}

func TestCancellingEndsALongRunAtOnce(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		load := bench.Load{Keys: 2, Messages: 1_000_000, Cost: traffic.Fixed(time.Second)}
		_, err := bench.Run(ctx, bench.Options{}, bench.Dispatch{Load: load}.On(inline(faithful)))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.LessOrEqual(t, time.Since(began), time.Minute+2*time.Second)
	})
}
