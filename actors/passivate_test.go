package actors_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/shutdown"
)

func TestAnActorIsMadeOnItsFirstMessageAndPassivatedWhenIdle(t *testing.T) {
	bubble(t, func(r *rig) {
		h := &hooks{}
		k := h.run(r, actors.Config{IdleTimeout: time.Minute})
		for range 3 {
			r.tell(k, "a", 0)
			pass(59 * time.Second)
		}
		assert.Equal(r, []string{"+a"}, h.steps.all())
		pass(17 * time.Second)
		assert.Equal(r, []string{"+a", "-a"}, h.steps.all())

		received, err := k.Ask(background, "a", 0)
		require.NoError(r, err)
		assert.Equal(r, 1, received)
		r.stop()
		assert.Equal(r, []string{"+a", "-a", "+a", "-a"}, h.steps.all())
	})
}

func TestTheLeastRecentlyUsedKeyIsEvictedFirst(t *testing.T) {
	bubble(t, func(r *rig) {
		h := &hooks{}
		k := h.run(r, actors.Config{MaxResident: 3})
		for key := range strings.SplitSeq("a b c b c a d e f", " ") {
			r.tell(k, key, 0)
			pass(time.Second)
		}
		evicted := slices.DeleteFunc(h.steps.all(), func(step string) bool { return step[0] == '+' })
		assert.Equal(r, []string{"-b", "-c", "-a"}, evicted)
	})
}

func TestAmongManyKeysThoseInUseOutlastAStreamOfNewOnes(t *testing.T) {
	const bound, regulars = 10_000, 1000
	bubble(t, func(r *rig) {
		h := &hooks{}
		k := h.run(r, actors.Config{MaxResident: bound})
		for round := range 12 {
			for i := range regulars {
				r.tell(k, fmt.Sprint("regular", i), 0)
				r.tell(k, fmt.Sprint(round, "a", i), 0)
				r.tell(k, fmt.Sprint(round, "b", i), 0)
			}
			pass(time.Second)
		}
		steps := strings.Join(h.steps.all(), "")
		residents := strings.Count(steps, "+") - strings.Count(steps, "-")
		assert.LessOrEqual(r, residents, bound)
		assert.Greater(r, residents, bound*7/8)
		assert.Zero(r, strings.Count(steps, "-regular"))
	})
}

func TestResidentsStayBoundedAndABusyKeyIsNeverEvicted(t *testing.T) {
	bubble(t, func(r *rig) {
		h := &hooks{receive: func(ctx context.Context, _ int) error {
			switch actors.Key(ctx) {
			case "running":
				return await(ctx, nil)
			case "parked":
				return errBroken
			}
			return nil
		}}
		k := h.run(r, actors.Config{MaxResident: 64, IdleTimeout: time.Second})
		r.tell(k, "running", 0)
		r.tell(k, "parked", 0)
		for key := range 500 {
			r.tell(k, strconv.Itoa(key), 0)
			synctest.Wait()
		}
		residents := func() int {
			steps := strings.Join(h.steps.all(), "")
			return strings.Count(steps, "+") - strings.Count(steps, "-")
		}
		assert.InDelta(r, 64, residents(), 4)
		pass(15 * time.Second)
		assert.Equal(r, 2, residents())
		assert.NotContains(r, h.steps.all(), "-running")
		assert.NotContains(r, h.steps.all(), "-parked")
	})
}

func TestASendDuringPassivationWaitsForItAndGetsANewActor(t *testing.T) {
	bubble(t, func(r *rig) {
		release := make(chan struct{})
		h := &hooks{passivate: func(ctx context.Context) error { return await(ctx, release) }}
		k := h.run(r, actors.Config{IdleTimeout: time.Second})
		r.tell(k, "a", 0)
		pass(2 * time.Second)
		answered := begin(asking(background, k, "a", 1))
		assert.Equal(r, []string{"+a", "-a"}, h.steps.all())
		close(release)
		require.NoError(r, <-answered)
		assert.Equal(r, []string{"+a", "-a", "+a"}, h.steps.all())
	})
}

func TestAnActorThatCannotBeSavedStaysAndIsALossAtTheStop(t *testing.T) {
	bubble(t, func(r *rig) {
		h := &hooks{passivate: func(context.Context) error { return errBroken }}
		k := h.run(r, actors.Config{IdleTimeout: time.Second})
		r.tell(k, "a", 0)
		pass(2 * time.Second)
		assert.Contains(r, r.log(), "could not be passivated")
		received, err := k.Ask(background, "a", 0)
		require.NoError(r, err)
		assert.Equal(r, 2, received)

		report, err := r.root.Stop(background)
		require.ErrorIs(r, err, shutdown.ErrLost)
		assert.Equal(r, 1, report.Lost)
		assert.Equal(r, []string{"test/a"}, unfinishedKeys(report))
	})
}

// The shorter pause ends at the very instant that the key is due for passivation, so the two race.
func TestSendsThatRacePassivationRunOnceAndInOrder(t *testing.T) {
	bubble(t, func(r *rig) {
		const sends, idle = 10_000, 200 * time.Microsecond
		var seen []int
		h := &hooks{receive: func(_ context.Context, n int) error { seen = append(seen, n); return nil }}
		k := h.run(r, actors.Config{IdleTimeout: idle})
		for n := range sends {
			if r.tell(k, "a", n); n%50 == 0 {
				time.Sleep([]time.Duration{idle + idle/4, 2 * idle}[n/50%2])
			}
		}
		r.stop()
		assert.Equal(r, upTo(sends), seen)
		steps := h.steps.all()
		assert.Greater(r, len(steps), 200, "the key was passivated along the way")
		assert.Equal(r, slices.Repeat([]string{"+a", "-a"}, len(steps)/2), steps, "it never has two actors")
	})
}
