package actors_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestOneKeyRunsInOrderAndKeysRunInParallel(t *testing.T) {
	bubble(t, func(r *rig) {
		const keys, each = 600, 5 // more keys than shards, so some share one
		seen := make([][]int, keys)
		k := r.run(actors.Config{}, func(ctx context.Context, n int) error {
			time.Sleep(time.Second)
			key, err := strconv.Atoi(actors.Key(ctx))
			seen[key] = append(seen[key], n)
			return err
		})
		for key := range keys {
			r.tell(k, strconv.Itoa(key), upTo(each)...)
		}
		report := r.stop()
		assert.Equal(r, each*time.Second+100*time.Millisecond, report.Duration)
		assert.Equal(r, slices.Repeat([][]int{upTo(each)}, keys), seen)
		assert.Empty(r, r.log(), "a healthy runtime is quiet")
	})
}

func TestAFloodedKeyDelaysNoOtherKey(t *testing.T) {
	bubble(t, func(r *rig) {
		k := r.run(actors.Config{}, func(ctx context.Context, _ int) error {
			if actors.Key(ctx) == "stuck" {
				return await(ctx, nil)
			}
			return nil
		})
		r.tell(k, "stuck", upTo(4096)...)
		require.ErrorIs(r, k.TryTell(background, "stuck", 0), actors.ErrFull)
		began := time.Now()
		for key := range 1000 {
			require.NoError(r, asking(background, k, strconv.Itoa(key), 0)())
		}
		assert.Zero(r, time.Since(began))
	})
}

func TestConcurrencyBoundsTheHandlersThatRunAtOnce(t *testing.T) {
	bubble(t, func(r *rig) {
		var started atomic.Int32
		k := r.run(actors.Config{Concurrency: 3}, func(context.Context, int) error {
			started.Add(1)
			time.Sleep(time.Second)
			return nil
		})
		for key := range 9 {
			r.tell(k, strconv.Itoa(key), 0)
		}
		for _, want := range []int32{3, 6, 9} {
			synctest.Wait()
			assert.Equal(r, want, started.Load())
			time.Sleep(time.Second)
		}
	})
}

// The bubble's clock moves only while every goroutine sleeps, so a sender that spun would hang this.
func TestSendersWaitForRoomWithoutSpinningAndHonourCancellation(t *testing.T) {
	for name, cfg := range map[string]actors.Config{"KeyCapacity": {KeyCapacity: 1}, "Capacity": {Capacity: 1}} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				var seen journal[int]
				release := make(chan struct{})
				k := r.run(cfg, func(ctx context.Context, n int) error {
					seen.add(n)
					return await(ctx, release)
				})
				r.tell(k, "a", -1)
				err := k.TryTell(background, "a", -2)
				require.ErrorIs(r, err, actors.ErrFull)
				require.ErrorContains(r, err, "Config."+name)

				impatient, cancel := context.WithCancel(background)
				var sends []<-chan error
				for n := range 8 {
					ctx := []context.Context{impatient, background}[n%2]
					sends = append(sends, begin(func() error { return k.Tell(ctx, "a", n) }))
				}
				pass(time.Second)
				for _, send := range sends {
					require.Empty(r, send)
				}
				cancel()
				for n := 0; n < 8; n += 2 {
					require.ErrorIs(r, <-sends[n], context.Canceled)
				}
				close(release)
				for n := 1; n < 8; n += 2 {
					require.NoError(r, <-sends[n])
				}
				r.stop()
				assert.ElementsMatch(r, []int{-1, 1, 3, 5, 7}, seen.all())
			})
		})
	}
}

func TestAHandlersSendUsesTheReserveAndThenFails(t *testing.T) {
	for _, cfg := range []actors.Config{{KeyCapacity: 2, Reserve: 3}, {Capacity: 2, Reserve: 3}} {
		bubble(t, func(r *rig) {
			var k *kind
			var sent int
			k = r.run(cfg, func(ctx context.Context, n int) (err error) {
				if n == 0 {
					sent, err = k.TellAll(ctx, slices.Repeat([]actors.Keyed[int]{{Key: "a", Message: 1}}, 10))
				}
				return err
			})
			require.ErrorIs(r, asking(background, k, "a", 0)(), actors.ErrFull)
			assert.Equal(r, 4, sent, "with the running message, capacity and reserve are used up")
		})
	}
}

func TestTellAllQueuesInOrderUpToTheFirstError(t *testing.T) {
	bubble(t, func(r *rig) {
		var seen journal[int]
		k := r.run(actors.Config{KeyCapacity: 1}, func(_ context.Context, n int) error { seen.add(n); return nil })
		sent, err := k.TellAll(background, []actors.Keyed[int]{{"a", 0}, {"a", 1}, {"a", 2}, {"", 3}, {"a", 4}})
		require.ErrorIs(r, err, actors.ErrBadKey)
		assert.Equal(r, 3, sent)
		r.stop()
		assert.Equal(r, upTo(3), seen.all())
	})
}

func TestAnyStringUpToTheLimitIsAKey(t *testing.T) {
	bubble(t, func(r *rig) {
		var seen journal[string]
		k := r.run(actors.Config{}, func(ctx context.Context, _ int) error { seen.add(actors.Key(ctx)); return nil })
		keys := []string{" ", "a/b", "\x00\xff", "ключ", strings.Repeat("k", actors.MaxKeyLength)}
		for _, key := range keys {
			r.tell(k, key, 0)
		}
		require.ErrorIs(r, k.Tell(background, "", 0), actors.ErrBadKey)
		err := k.Tell(background, strings.Repeat("k", actors.MaxKeyLength+1), 0)
		require.ErrorIs(r, err, actors.ErrBadKey)
		require.ErrorContains(r, err, "1025 bytes")
		r.stop()
		assert.ElementsMatch(r, keys, seen.all())
	})
}

func TestATraceCrossesSendsButCancellationAndValuesDoNot(t *testing.T) {
	bubble(t, func(r *rig) {
		type private struct{}
		span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
		var k *kind
		var seen journal[trace.SpanContext]
		k = r.run(actors.Config{}, func(ctx context.Context, hops int) error {
			time.Sleep(time.Second)
			assert.NoError(r, ctx.Err())
			assert.Nil(r, ctx.Value(private{}))
			if seen.add(trace.SpanContextFromContext(ctx)); hops == 0 {
				return nil
			}
			return k.Tell(ctx, "a", hops-1)
		})
		ctx, cancel := context.WithCancel(context.WithValue(trace.ContextWithSpanContext(background, span), private{}, 1))
		require.NoError(r, k.Tell(ctx, "a", 1))
		r.tell(k, "a", 0)
		cancel()
		r.stop()
		assert.Equal(r, []trace.SpanContext{span, {}, span}, seen.all())
	})
}

func TestAWarmTellAllocatesNothing(t *testing.T) {
	cancellable, cancel := context.WithCancel(background)
	defer cancel()
	r := newRig(t)
	handled := make(chan struct{})
	k := r.run(actors.Config{}, func(context.Context, int) error { handled <- struct{}{}; return nil })
	defer r.stop()
	for _, ctx := range []context.Context{background, cancellable} {
		assert.Zero(t, testing.AllocsPerRun(500, func() {
			if err := k.Tell(ctx, "a", 1000); err != nil {
				t.Fatal(err)
			}
			<-handled
		}))
	}
}

func TestMistakesComeBackTogetherFromStart(t *testing.T) {
	bubble(t, func(r *rig) {
		actors.New[int, int, actors.Func[int, int]](r.root, "test", nil, actors.Config{KeyCapacity: -1, Policy: policy.Policy{Attempts: -1}})
		err := r.root.Start(background)
		require.ErrorIs(r, err, supervisor.ErrInvalid)
		for _, want := range []string{"makes an actor is nil", "Config.KeyCapacity", "Config.Policy.Attempts"} {
			assert.ErrorContains(r, err, want)
		}
	})
}

func TestEveryWaitingSenderLearnsThatAdmissionHasClosed(t *testing.T) {
	for _, cfg := range []actors.Config{{KeyCapacity: 1}, {Capacity: 1}} {
		for _, forced := range []bool{false, true} {
			bubble(t, func(r *rig) {
				k := r.run(cfg, func(context.Context, int) error { time.Sleep(time.Second); return nil })
				_, release, err := r.root.Lease(background) // keeps the kind from stopping
				require.NoError(r, err)
				defer release()
				r.tell(k, "a", 0)
				var sends []<-chan error
				for range 4 {
					sends = append(sends, begin(func() error { return k.Tell(background, "a", 1) }))
				}
				if r.root.Fail(errBroken); forced {
					_, _ = r.root.Force()
				}
				pass(time.Second)
				for _, send := range sends {
					require.Len(r, send, 1)
					assert.ErrorIs(r, <-send, supervisor.ErrStopping)
				}
			})
		}
	}
}
