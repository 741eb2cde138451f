package actors_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestAnAskGetsItsReplyOrErrorAndIsNeverRetried(t *testing.T) {
	bubble(t, func(r *rig) {
		var seen journal[int]
		k := r.run(actors.Config{DeadLetters: &r.letters}, func(_ context.Context, n int) error {
			seen.add(n)
			return []error{errBroken, actors.Reject(errBroken), nil}[n]
		})
		assert.Same(r, errBroken, asking(background, k, "a", 0)())
		err := asking(background, k, "a", 1)()
		assert.ErrorIs(r, err, actors.ErrRejected)
		assert.ErrorIs(r, err, errBroken)
		reply, err := k.Ask(background, "a", 2)
		require.NoError(r, err)
		assert.Equal(r, 2, reply)
		pass(time.Minute)
		assert.Equal(r, upTo(3), seen.all())
		assert.Empty(r, r.letters.all())
	})
}

func TestACallerWhoGivesUpCanTellWhetherTheMessageStarted(t *testing.T) {
	bubble(t, func(r *rig) {
		var seen journal[int]
		k := r.run(actors.Config{KeyCapacity: 2}, func(ctx context.Context, n int) error {
			time.Sleep(time.Minute)
			assert.NoError(r, ctx.Err(), "giving up cancels no handler")
			seen.add(n)
			return nil
		})
		ctx, cancel := context.WithCancel(background)
		started, queued := begin(asking(ctx, k, "a", 0)), begin(asking(ctx, k, "a", 1))
		began := time.Now()
		outside := begin(asking(background, k, "a", 2))
		cancel()

		err := <-started
		assert.ErrorIs(r, err, actors.ErrMaybeHandled)
		assert.ErrorIs(r, err, context.Canceled)
		assert.NotErrorIs(r, err, actors.ErrNotHandled)
		assert.ErrorIs(r, <-queued, actors.ErrNotHandled)
		assert.ErrorIs(r, asking(ctx, k, "b", 3)(), actors.ErrNotHandled)
		err = <-outside
		assert.ErrorIs(r, err, actors.ErrNotHandled)
		assert.ErrorIs(r, err, context.DeadlineExceeded)
		assert.Equal(r, 10*time.Second, time.Since(began))
		pass(5 * time.Minute)
		assert.Equal(r, []int{0}, seen.all())
	})
}

// chain starts a kind in which message n makes a key ask the next key for n-1, round a ring.
func chain(r *rig, cfg actors.Config, ring int) (k *kind) {
	k = r.run(cfg, func(ctx context.Context, n int) error {
		key, err := strconv.Atoi(actors.Key(ctx))
		if n == 0 || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
		return asking(ctx, k, strconv.Itoa((key+1)%ring), n-1)()
	})
	return k
}

func TestAHandlerWaitingOnAnAskFreesItsSlot(t *testing.T) {
	bubble(t, func(r *rig) {
		began := time.Now()
		require.NoError(r, asking(background, chain(r, actors.Config{Concurrency: 1}, 10), "0", 5)())
		assert.Equal(r, 5*time.Millisecond, time.Since(began))
	})
}

func TestAnAskThatReturnsToItsOwnKeyFailsAtOnce(t *testing.T) {
	for _, ring := range []int{1, 3} {
		bubble(t, func(r *rig) {
			began := time.Now()
			err := asking(background, chain(r, actors.Config{}, ring), "0", 5)()
			assert.ErrorIs(r, err, actors.ErrCycle)
			assert.NotErrorIs(r, err, actors.ErrNotHandled, "the outer message did run")
			assert.Equal(r, time.Duration(ring)*time.Millisecond, time.Since(began))
		})
	}
}

func TestTwoChainsThatAskEachOtherEndByTheTimeout(t *testing.T) {
	bubble(t, func(r *rig) {
		k := chain(r, actors.Config{AskTimeout: time.Second, DeadLetters: &r.letters, Policy: policy.Policy{Attempts: 1}}, 2)
		r.tell(k, "0", 1)
		r.tell(k, "1", 1)
		assert.Less(r, r.stop().Duration, 2*time.Second)
		require.NotEmpty(r, r.letters.all())
		assert.Contains(r, r.letters.all()[0].Error, "it did not start in time for a reply")
	})
}

func TestAPanicDoesNotRestartTheActorThatAsked(t *testing.T) {
	bubble(t, func(r *rig) {
		inner := r.add("inner", actors.Config{}, func(context.Context, int) error { panic("boom") })
		h := &hooks{receive: func(ctx context.Context, n int) error { return asking(ctx, inner, "b", n)() }}
		outer := h.run(r, actors.Config{})
		require.ErrorContains(r, asking(background, outer, "a", 0)(), "boom")
		r.stop()
		assert.Equal(r, []string{"+a", "-a"}, h.steps.all(), "its state is still saved")
		assert.Equal(r, 1, strings.Count(r.log(), "a handler panicked"))
	})
}

func TestAPanicWhileActivatingForAnAskIsLogged(t *testing.T) {
	bubble(t, func(r *rig) {
		h := &hooks{activate: func(context.Context) error { panic("boom") }}
		var panicked *policy.PanicError
		require.ErrorAs(r, asking(background, h.run(r, actors.Config{}), "a", 0)(), &panicked)
		assert.Contains(r, r.log(), "ask_test.go")
	})
}

func TestAKeyUnderTenfoldOverloadGoesOnAnsweringAtItsFullRate(t *testing.T) {
	const cost = 100 * time.Millisecond
	for name, deadline := range map[string]time.Duration{"the timeout": time.Hour, "the caller's deadline": time.Second} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				var handled, answered journal[int]
				k := r.run(actors.Config{AskTimeout: 2 * time.Second}, func(_ context.Context, n int) error {
					time.Sleep(cost)
					handled.add(n)
					return nil
				})
				for n := range 1000 {
					go func() {
						ctx, cancel := context.WithTimeout(background, deadline)
						defer cancel()
						if _, err := k.Ask(ctx, "a", n); err == nil {
							answered.add(n)
						} else {
							assert.ErrorIs(r, err, actors.ErrNotHandled)
							assert.ErrorIs(r, err, context.DeadlineExceeded)
						}
					}()
					pass(cost / 10)
				}
				pass(time.Minute)
				assert.Equal(r, handled.all(), answered.all())
				assert.Greater(r, len(answered.all()), 100)
			})
		})
	}
}
