//go:build integration

package redis_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/integration/internal/servers"
)

// traffic publishes to the keys, round after round, until the function that it returns is called.
func (r *rig) traffic(keys []string) (stop func()) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for rounds := time.Tick(2 * glance); ctx.Err() == nil; <-rounds {
			r.publish(keys...)
		}
	})
	r.Cleanup(publisher.Wait)
	return func() { cancel(); publisher.Wait() }
}

func TestStreamsSpreadOverMembersThatComeAndGoWhileEachKeyKeepsItsOrder(t *testing.T) {
	r, keys := newRig(t, 6), manyKeys(60)
	var running sync.Map
	member := setup{before: func(_ context.Context, key string, _ int) error {
		_, overlaps := running.LoadOrStore(key, true)
		assert.False(t, overlaps, "two members were at work on %s", key)
		<-time.After(glance) // so that every change of owner finds handlers running
		running.Delete(key)
		return nil
	}}
	awaitShares := func(members ...service) {
		r.await("equal shares", func() bool {
			return !slices.ContainsFunc(members, func(s service) bool { return len(s.Parts()) != len(r.streams)/len(members) })
		})
		for _, key := range keys {
			owners := slices.DeleteFunc(slices.Clone(members), func(s service) bool { return !s.Owns(key) })
			require.Len(t, owners, 1)
			stream := "redis " + r.streams[r.streams.Place(key)]
			require.True(t, slices.ContainsFunc(owners[0].Parts(), func(p intake.Part) bool { return p.Name == stream }))
		}
	}

	stopTraffic := r.traffic(keys)
	a := r.start(member)
	awaitShares(a)
	b := r.start(member)
	awaitShares(a, b)
	c := r.start(member)
	awaitShares(a, b, c)
	a.stop()
	awaitShares(b, c)
	require.False(t, a.Owns(keys[0]))
	c.stop()
	awaitShares(b)
	stopTraffic()
	r.requireEachOnceInOrder()
	require.Empty(t, r.logged())
}

func TestALeaseIsKeptWhileAHandlerOutlastsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	held, cfg := r.newGate(), redisintake.Config{SessionTimeout: shortLease}
	r.publish("a", "a")
	first := r.start(setup{Config: cfg, before: held.wait})
	<-held.reached
	second := r.start(setup{Config: cfg})
	require.Never(t, func() bool { return second.Owns("a") }, 2*shortLease, glance)
	held.open()
	first.stop()
	r.requireEachOnceInOrder()
}

func TestAfterACleanStopPendingEntriesComeFirstAndAtOnce(t *testing.T) {
	r := newRig(t, 1)
	cfg := redisintake.Config{SessionTimeout: time.Hour}
	r.publish("a", "a", "a")
	first := r.start(setup{Config: cfg, before: func(context.Context, string, int) error { return assert.AnError }})
	r.await("the entries to be read", func() bool { return r.pending() == 3 })
	_, err := first.root.Stop(context.Background())
	require.NoError(t, err)
	require.EqualValues(t, 3, r.pending())

	r.publish("a", "a")
	r.start(setup{Config: cfg})
	r.requireEachOnceInOrder()
}

func TestRestartsLeaveOneConsumerAndNoKeyThatLasts(t *testing.T) {
	r := newRig(t, 1, servers.Private())
	for range 4 {
		s := r.start(setup{})
		r.publish("a")
		r.awaitAll()
		s.stop()
	}
	require.Len(t, r.admin.XInfoConsumers(t.Context(), r.streams[0], group).Val(), 1)
	ours := r.admin.Keys(t.Context(), "lull:*").Val()
	require.Len(t, ours, 1)
	require.Positive(t, r.admin.PTTL(t.Context(), ours[0]).Val())
}

func TestLagCountsTheEntriesNotYetFetched(t *testing.T) {
	r := newRig(t, 1)
	held := r.newGate()
	r.publish(manyKeys(10)...)
	s := r.start(setup{Config: redisintake.Config{Intake: intake.Config{MaxRecords: 3}}, before: held.wait})
	lagIs := func(lag int64) func() bool {
		return func() bool { parts := s.Parts(); return len(parts) == 1 && parts[0].Lag == lag }
	}
	r.await("a lag of 7", lagIs(7))
	held.open()
	r.await("no lag", lagIs(0))
}

func TestStopsInTheMiddleOfABacklogLoseAndRepeatNothing(t *testing.T) {
	r, keys := newRig(t, 1), manyKeys(1000)
	for range 30 {
		r.publish(keys...)
	}
	for _, rounds := range []int{5, 15} {
		s := r.start(setup{})
		r.await("part of the backlog", func() bool { return len(r.history(keys[0])) > rounds })
		s.stop()
	}
	r.start(setup{})
	r.requireEachOnceInOrder()
}
