package actors_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestAFailedMessageIsRetriedAheadOfItsKeyWhileOthersRun(t *testing.T) {
	bubble(t, func(r *rig) {
		const a1, a2, b1 = 1, 2, 3
		var seen journal[int]
		failures := 0
		// With one slot, b1 can run only if a1 holds no worker while it waits.
		k := r.run(actors.Config{Concurrency: 1}, func(_ context.Context, n int) error {
			if seen.add(n); n == a1 && failures < 2 {
				failures++
				return errBroken
			}
			return nil
		})
		r.tell(k, "a", a1, a2)
		synctest.Wait()
		r.tell(k, "b", b1)
		synctest.Wait()
		assert.Equal(r, []int{a1, b1}, seen.all())
		pass(time.Second)
		assert.Equal(r, []int{a1, b1, a1, a1, a2}, seen.all())
	})
}

func TestAKeyThatAlwaysPanicsBacksOffToTheCapAndParksAlone(t *testing.T) {
	bubble(t, func(r *rig) {
		var attempts journal[time.Time]
		h := &hooks{receive: func(ctx context.Context, n int) error {
			if actors.Key(ctx) == "bad" {
				assert.Zero(r, n, "no message is skipped")
				attempts.add(time.Now())
				panic("boom")
			}
			return nil
		}}
		k := h.run(r, actors.Config{})
		r.tell(k, "bad", 0, 1)
		for n := range 40 {
			received, err := k.Ask(background, "good", 0)
			require.NoError(r, err)
			require.Equal(r, n+1, received, "the other key keeps its actor")
			pass(time.Second)
		}

		times, decisions := attempts.all(), r.published(supervisor.Decided)
		require.Len(r, decisions, len(times))
		assert.Len(r, h.steps.all(), len(times)+1, "each attempt has a new actor, and none is passivated")
		for i, ms := range []time.Duration{100, 400, 1600, 6400, 10_000, 10_000} {
			most, delay := ms*time.Millisecond, times[i+1].Sub(times[i])
			assert.True(r, most*8/10 <= delay && delay <= most, "delay %d is %v", i, delay)
			assert.Equal(r, i+1, decisions[i].Attempts)
		}
		assert.Equal(r, policy.Restart, decisions[3].Decision.Directive)
		assert.Equal(r, policy.Park, decisions[4].Decision.Directive)
		assert.Contains(r, r.log(), "directive=park")
		assert.Contains(r, r.log(), "failure_test.go", "the stack is logged")
		assert.Equal(r, shutdown.Running, r.root.Phase())
	})
}

func TestARejectionIsFinal(t *testing.T) {
	bubble(t, func(r *rig) {
		var seen journal[int]
		k := r.run(actors.Config{}, func(_ context.Context, n int) error {
			seen.add(n)
			return fmt.Errorf("wrapped: %w", actors.Reject(errBroken))
		})
		r.tell(k, "a", 0, 1)
		r.stop()
		assert.Equal(r, upTo(2), seen.all())
		assert.NoError(r, actors.Reject(nil))
	})
}

type order struct{ Item string }

func (order) RequestID() string { return "request-1" }

func TestAMessageWhoseAttemptsRunOutBecomesADeadLetter(t *testing.T) {
	bubble(t, func(r *rig) {
		var seen journal[string]
		k := actors.New(r.root, "orders", func(string) actors.Func[order, bool] {
			return func(_ context.Context, o order) (bool, error) {
				if seen.add(o.Item); o.Item == "bad" {
					return false, errBroken
				}
				return true, nil
			}
		}, actors.Config{DeadLetters: &r.letters})
		r.start()
		require.NoError(r, k.Tell(background, "a", order{"bad"}))
		_, err := k.Ask(background, "a", order{"good"})
		require.NoError(r, err)
		assert.Equal(r, append(slices.Repeat([]string{"bad"}, 5), "good"), seen.all())
		assert.Equal(r, []actors.DeadLetter{{
			Time: time.Now().UTC(), Kind: "orders", Error: "broken", Attempts: 5, Text: "{Item:bad}",
			Origin: actors.Origin{ID: "request-1", Source: "actors_test.order", Key: "a", Payload: []byte(`{"Item":"bad"}`)},
		}}, r.letters.all())
	})
}

func TestRulesPickWhatHappensToAFailedMessage(t *testing.T) {
	cases := map[policy.Directive]struct {
		seen            []int
		actors, letters int
	}{
		policy.Retry:      {[]int{0, 0, 1}, 1, 0},
		policy.Restart:    {[]int{0, 0, 1}, 2, 0},
		policy.Skip:       {[]int{0, 1}, 1, 0},
		policy.DeadLetter: {[]int{0, 1}, 1, 1},
		policy.Park:       {[]int{0}, 1, 0},
	}
	for directive, want := range cases {
		t.Run(string(directive), func(t *testing.T) {
			bubble(t, func(r *rig) {
				var seen journal[int]
				h := &hooks{receive: func(_ context.Context, n int) error {
					if seen.add(n); len(seen.all()) == 1 {
						return errBroken
					}
					return nil
				}}
				rules := []policy.Rule{{When: policy.Is(errBroken), Then: directive}}
				r.tell(h.run(r, actors.Config{DeadLetters: &r.letters, Policy: policy.Policy{Rules: rules}}), "a", 0, 1)
				pass(5 * time.Second)
				assert.Equal(r, want.seen, seen.all())
				assert.Len(r, h.steps.all(), want.actors)
				assert.Len(r, r.letters.all(), want.letters)
			})
		})
	}
}

func TestRestartsPastTheIntensityEndTheRuntime(t *testing.T) {
	bubble(t, func(r *rig) {
		cfg := actors.Config{Policy: policy.Policy{Intensity: policy.Intensity{Restarts: 1, Within: time.Minute}}}
		p := r.deliver(r.run(cfg, func(context.Context, int) error { panic("boom") }), "a", &parcel{})
		<-r.root.Done()
		_, err := r.root.Stop(background)
		assert.ErrorContains(r, err, `escalated a failure of key "a": panic: boom`)
		assert.Equal(r, []string{"open", "defer", "open", "defer", "back"}, p.steps.all())
	})
}

func TestHandlerTimeoutCancelsAHandler(t *testing.T) {
	bubble(t, func(r *rig) {
		k := r.run(actors.Config{HandlerTimeout: time.Second}, func(ctx context.Context, _ int) error { return await(ctx, nil) })
		began := time.Now()
		assert.ErrorIs(r, asking(background, k, "a", 0)(), context.DeadlineExceeded)
		assert.Equal(r, time.Second, time.Since(began))
	})
}

func TestOnlyAHandlerThatRunsUnusuallyLongIsReported(t *testing.T) {
	bubble(t, func(r *rig) {
		k := r.run(actors.Config{}, func(_ context.Context, seconds int) error {
			time.Sleep(time.Duration(seconds) * time.Second)
			return nil
		})
		r.tell(k, "slow", 40)
		r.tell(k, "busy", 8, 8, 8, 8, 8)
		pass(time.Minute)
		slow := r.published(supervisor.SlowHandler)
		require.Len(r, slow, 1)
		assert.Equal(r, "slow", slow[0].Key)
		assert.Contains(r, r.log(), "key=slow")
	})
}

func TestBackPressureOnAHandlerUsesNoAttempt(t *testing.T) {
	bubble(t, func(r *rig) {
		slow := r.add("slow", actors.Config{KeyCapacity: 1, Reserve: 1}, func(context.Context, int) error { time.Sleep(time.Minute); return nil })
		k := r.run(actors.Config{DeadLetters: &r.letters}, func(ctx context.Context, n int) error { return slow.Tell(ctx, "a", n) })
		r.tell(k, "a", upTo(3)...)
		pass(5 * time.Minute)
		assert.Greater(r, len(r.published(supervisor.Decided)), 5)
		assert.Empty(r, r.letters.all())
		r.stop()
	})
}
