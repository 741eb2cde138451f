package actors_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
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

func TestAnOutageDeadLettersNoHealthyMessage(t *testing.T) {
	const outage = 40
	unavailable := policy.Unavailable(errBroken)
	cases := map[string]struct {
		perSecond, keys int
		err             error
	}{
		"a trickle, unmarked":          {1, 20, errBroken},
		"a trickle, marked":            {1, 20, unavailable},
		"a trickle to one key, marked": {1, 1, unavailable},
		"a flood, unmarked":            {2000, 200, errBroken},
		"a flood, marked":              {2000, 200, unavailable},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				var failures atomic.Int64
				ends := time.Now().Add(outage * time.Second)
				handled := make([]int, c.keys)
				k := r.run(actors.Config{DeadLetters: &r.letters}, func(_ context.Context, n int) error {
					if time.Now().Before(ends) {
						failures.Add(1)
						return c.err
					}
					if handled[n%c.keys] == n/c.keys { // so only messages in order count
						handled[n%c.keys]++
					}
					return nil
				})
				for n := range outage * c.perSecond {
					if err := k.TryTell(background, strconv.Itoa(n%c.keys), n); err != nil {
						r.Fatal(err)
					}
					if burst := max(c.perSecond/100, 1); (n+1)%burst == 0 {
						time.Sleep(time.Duration(burst) * time.Second / time.Duration(c.perSecond))
					}
				}
				pass(10 * time.Second)
				assert.Empty(r, r.letters.all())
				assert.Equal(r, slices.Repeat([]int{outage * c.perSecond / c.keys}, c.keys), handled)
				assert.Less(r, failures.Load(), int64(250), "the dependency is probed, not hammered")
			})
		})
	}
}

func TestAPoisonMessageDelaysNoOtherKey(t *testing.T) {
	bubble(t, func(r *rig) {
		var handled atomic.Int32
		k := r.run(actors.Config{DeadLetters: &r.letters}, func(_ context.Context, n int) error {
			if n < 0 {
				return errBroken
			}
			handled.Add(1)
			return nil
		})
		for n := range 15 {
			if n < 4 { // one short of what looks like an outage
				r.tell(k, fmt.Sprint("bad", n), -1)
				synctest.Wait()
			}
			r.tell(k, strconv.Itoa(n), n)
			synctest.Wait()
			require.EqualValues(r, n+1, handled.Load())
			time.Sleep(time.Second)
		}
		assert.Len(r, r.letters.all(), 4)
	})
}

// trip opens the breaker of a kind whose negative messages fail, with five of them.
func trip(r *rig) (*kind, *journal[int]) {
	seen := new(journal[int])
	k := r.run(actors.Config{DeadLetters: &r.letters}, func(_ context.Context, n int) error {
		if seen.add(n); n < 0 {
			return errBroken
		}
		return nil
	})
	for n := 1; n <= 5; n++ {
		require.Empty(r, r.published(supervisor.BreakerOpened))
		r.tell(k, strconv.Itoa(n), -n)
	}
	require.Len(r, r.published(supervisor.BreakerOpened), 1)
	return k, seen
}

func TestAnOpenBreakerProbesWithRotatingKeysAndCountsNothing(t *testing.T) {
	bubble(t, func(r *rig) {
		_, seen := trip(r)
		pass(time.Minute)
		probes := seen.all()[5:]
		assert.ElementsMatch(r, []int{-1, -2, -3, -4, -5}, slices.Compact(slices.Sorted(slices.Values(probes))))
		assert.Empty(r, r.letters.all())
	})
}

func TestAHealthyKeyIsProbedFirstAndClosesTheBreaker(t *testing.T) {
	bubble(t, func(r *rig) {
		k, seen := trip(r)
		pass(200 * time.Millisecond)
		r.tell(k, "healthy", 1)
		synctest.Wait()
		assert.NotContains(r, seen.all(), 1)
		pass(250 * time.Millisecond)
		assert.Equal(r, 1, seen.all()[5])
		assert.Len(r, r.published(supervisor.BreakerClosed), 1)
	})
}

func TestAnOpenBreakerHoldsNoAsk(t *testing.T) {
	bubble(t, func(r *rig) {
		k, _ := trip(r)
		assert.Len(r, begin(asking(background, k, "asked", -1)), 1)
	})
}

func TestHeldKeysGetOneAttemptAtAStop(t *testing.T) {
	bubble(t, func(r *rig) {
		k, seen := trip(r)
		r.tell(k, "held", -6)
		synctest.Wait()
		report, err := r.root.Stop(background)
		require.ErrorIs(r, err, shutdown.ErrLost)
		assert.ElementsMatch(r, []int{-1, -2, -3, -4, -5, -6}, seen.all()[5:])
		assert.Equal(r, 100*time.Millisecond, report.Duration)
	})
}

func TestALossInTheFirstInstantOfAStopIsCounted(t *testing.T) {
	for range 30 {
		bubble(t, func(r *rig) {
			k, _ := trip(r)
			for key := range 100 {
				r.tell(k, fmt.Sprint("late", key), -1)
			}
			report, _ := r.root.Stop(background)
			require.Equal(r, 105, report.Lost)
		})
	}
}

func TestAnOutageOnTooFewKeysForTheBreakerDeadLettersNothing(t *testing.T) {
	bubble(t, func(r *rig) {
		var handled journal[int]
		recovery := time.Now().Add(40 * time.Second)
		k := r.run(actors.Config{DeadLetters: &r.letters}, func(_ context.Context, n int) error {
			if time.Now().Before(recovery) || n < 0 {
				return errBroken
			}
			handled.add(n)
			return nil
		})
		r.tell(k, "poisoned", -1)
		for n := range 90 {
			r.tell(k, []string{"a", "b"}[n%2], n)
			pass(time.Second)
		}
		assert.Len(r, handled.all(), 90)
		require.Len(r, r.letters.all(), 1)
		assert.Equal(r, "poisoned", r.letters.all()[0].Key)
	})
}
