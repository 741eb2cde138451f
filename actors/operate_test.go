package actors_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor/policy"
)

// poisoned fails message 0 until it is cured, and notes the others.
type poisoned struct {
	cured   atomic.Bool
	handled journal[int]
}

func (p *poisoned) handle(_ context.Context, n int) error {
	if n == 0 && !p.cured.Load() {
		return errBroken
	}
	p.handled.add(n)
	return nil
}

var parkAll = policy.Policy{}.Always(policy.Park)

func TestAParkedKeyIsListedAndCanBeRetriedAtOnce(t *testing.T) {
	bubble(t, func(r *rig) {
		var p poisoned
		k := r.run(actors.Config{}, p.handle)
		began := time.Now()
		r.deliver(k, "bad", &parcel{n: 0})
		r.tell(k, "bad", 1)
		r.tell(k, "good", 2)
		pass(time.Minute)

		stuck := actors.Kinds(r.root)[0].Stuck(10)
		require.Len(r, stuck, 1)
		assert.GreaterOrEqual(r, stuck[0].Attempts, 5)
		assert.Equal(r, actors.Stuck{
			Key: "bad", State: actors.Parked, Since: began, Attempts: stuck[0].Attempts, Err: errBroken, Source: "test", Queued: 2,
		}, stuck[0])
		assert.Equal(r, actors.Stats{Resident: 2, Queued: 2, Failing: 1, Finished: 1, Failures: int64(stuck[0].Attempts)}, k.Stats())
		require.ErrorIs(r, k.Retry("good"), actors.ErrNotStuck)
		require.ErrorIs(r, k.DeadLetter(background, "bad"), actors.ErrNoSink)

		p.cured.Store(true)
		require.NoError(r, k.Retry("bad"))
		pass(0)
		assert.Equal(r, []int{2, 0, 1}, p.handled.all())
		assert.Empty(r, k.Stuck(10))
	})
}

func TestAnOperatorsDeadLetterFreesTheKeyAndCanBeResent(t *testing.T) {
	bubble(t, func(r *rig) {
		var p poisoned
		k := r.run(actors.Config{Policy: parkAll, DeadLetters: &r.letters}, p.handle)
		r.tell(k, "bad", 0, 1)
		pass(time.Second)

		r.letters.before = func(context.Context) error { return assert.AnError }
		require.ErrorIs(r, k.DeadLetter(background, "bad"), assert.AnError)
		pass(0)
		assert.Empty(r, p.handled.all(), "a letter that is not stored keeps its place")

		r.letters.before = nil
		require.NoError(r, k.DeadLetter(background, "bad"))
		pass(0)
		assert.Equal(r, []int{1}, p.handled.all())
		letter := r.letters.all()[0]
		assert.Equal(r, errBroken.Error(), letter.Error)

		require.ErrorIs(r, k.Resend(background, letter), errBroken)
		p.cured.Store(true)
		require.NoError(r, k.Resend(background, letter))
		assert.Equal(r, []int{1, 0}, p.handled.all())

		letter.Source = "kafka orders/0@1"
		require.ErrorContains(r, k.Resend(background, letter), "it came from kafka")
	})
}

func TestAHandlerThatNeverReturnsIsListedAsSlow(t *testing.T) {
	bubble(t, func(r *rig) {
		k := r.run(actors.Config{}, func(ctx context.Context, _ int) error { return await(ctx, nil) })
		r.tell(k, "hung", 1)
		pass(5 * time.Second)
		assert.Empty(r, k.Stuck(1))
		pass(10 * time.Second)
		require.Len(r, k.Stuck(1), 1)
		assert.Equal(r, actors.Slow, k.Stuck(1)[0].State)
	})
}

func TestTheHottestKeyIsFoundAmongMany(t *testing.T) {
	bubble(t, func(r *rig) {
		k := r.run(actors.Config{}, func(context.Context, int) error { return nil })
		for n := range 5000 {
			r.tell(k, strconv.Itoa(n), n)
			if n%10 == 0 {
				r.tell(k, "hot", n)
			}
		}
		pass(time.Second)
		hot := k.Hottest(1)
		require.Len(r, hot, 1)
		assert.Equal(r, "hot", hot[0].Key)
		assert.InDelta(r, 475, hot[0].Rate, 25)
		pass(time.Second)
		assert.Empty(r, k.Hottest(1))
	})
}

func TestTheKeysStuckLongestAreFoundAmongMany(t *testing.T) {
	bubble(t, func(r *rig) {
		k := r.run(actors.Config{Policy: parkAll}, new(poisoned).handle)
		for n := range 300 {
			r.tell(k, strconv.Itoa(n), 0)
			pass(time.Millisecond)
		}
		all := k.Stuck(1000)
		require.Len(r, all, 300)
		for _, limit := range []int{0, 1, 7, 150} {
			assert.Equal(r, all[:limit], k.Stuck(limit))
		}
		assert.Equal(r, "0", all[0].Key)
	})
}
