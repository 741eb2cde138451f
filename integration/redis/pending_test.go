//go:build integration

package redis_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/redisintake"
)

// readAs reads every new entry as a consumer that then acknowledges none.
func (r *rig) readAs(consumer string) []redis.XMessage {
	r.admin.XGroupCreate(r.Context(), r.streams[0], group, "0") // unless it exists
	read, err := r.admin.XReadGroup(r.Context(), &redis.XReadGroupArgs{
		Group: group, Consumer: consumer, Streams: []string{r.streams[0], ">"}, Block: -1,
	}).Result()
	require.NoError(r, err)
	return read[0].Messages
}

var impatient = setup{Config: redisintake.Config{MinIdle: 50 * time.Millisecond}}

// The case of watermill-redisstream 38.
func TestAnEntryTrimmedWhilePendingIsReportedOnceAndTheRestRunInOrder(t *testing.T) {
	for _, dead := range []string{"lull", "another-program"} {
		t.Run(dead, func(t *testing.T) {
			r := newRig(t, 1)
			r.publish("a", "a", "a")
			first := r.readAs(dead)[0].ID
			require.NoError(t, r.admin.XTrimMaxLen(t.Context(), r.streams[0], 2).Err())
			for range 2 {
				s := r.start(impatient)
				r.publish("b")
				r.awaitAll()
				s.stop()
			}
			require.Equal(t, []int{1, 2}, r.history("a"))
			require.Equal(t, 1, strings.Count(r.logged(), "trimmed"))
			require.Contains(t, r.logged(), "count=1 first="+first)
		})
	}
}

func TestEntriesTrimmedBeforeTheyWereReadAreReportedOnceAndNoOthersAre(t *testing.T) {
	r := newRig(t, 1)
	// round publishes three entries while no service runs, keeps the stream's last ones, and serves.
	round := func(keep int64) {
		r.publish("a", "a", "a")
		require.NoError(t, r.admin.XTrimMaxLen(t.Context(), r.streams[0], keep).Err())
		s := r.start(setup{})
		r.awaitAll()
		s.stop()
	}
	round(2) // before there is a group
	round(3) // only what has been handled
	require.NotContains(t, r.logged(), "trimmed")
	round(1)
	round(3)
	require.Equal(t, []int{1, 2, 3, 4, 5, 8, 9, 10, 11}, r.history("a"))
	require.Equal(t, 1, strings.Count(r.logged(), "before they were read"))
	require.Contains(t, r.logged(), "count=2")
}

func TestThousandsOfEntriesThatSeveralConsumersDesertedRunInOrder(t *testing.T) {
	r := newRig(t, 1)
	for _, consumer := range []string{"z", "lull", "y", "z"} {
		for range 12 {
			r.publish(manyKeys(100)...)
		}
		r.readAs(consumer)
	}
	r.publish(manyKeys(100)...)
	r.start(impatient)
	r.requireEachOnceInOrder()
}

func TestALiveConsumersEntriesAreNeverClaimed(t *testing.T) {
	r := newRig(t, 1)
	r.publish("a")
	theirs := r.readAs("another-program")[0].ID
	r.publish("a")
	r.start(setup{Config: redisintake.Config{MinIdle: time.Hour}})
	r.awaitLog("another-program")
	require.Empty(t, r.history("a"))
	require.NoError(t, r.admin.XAck(t.Context(), r.streams[0], group, theirs).Err())
	r.awaitAll()
	require.Equal(t, []int{1}, r.history("a"))
}

func TestEntriesThatAnotherProgramDesertsLaterAreTakenOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	held := r.newGate()
	r.publish("a")
	r.start(setup{Config: redisintake.Config{SessionTimeout: shortLease, Intake: intake.Config{MaxRecords: 1}}, before: held.wait})
	<-held.reached
	r.publish("b", "b")
	r.readAs("another-program")
	held.open()
	r.requireEachOnceInOrder()
}

func TestADeletedStreamOrGroupIsMadeAgain(t *testing.T) {
	for name, c := range map[string]struct {
		remove func(context.Context, *rig) error
		want   []int
	}{
		"stream": {func(ctx context.Context, r *rig) error { return r.admin.Del(ctx, r.streams[0]).Err() }, []int{0, 1}},
		"group": {func(ctx context.Context, r *rig) error {
			return r.admin.XGroupDestroy(ctx, r.streams[0], group).Err()
		}, []int{0, 0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			s := r.start(setup{})
			r.publish("a")
			r.awaitAll()
			require.NoError(t, c.remove(t.Context(), r))
			r.publish("a")
			r.awaitAll()
			s.stop()
			require.Equal(t, c.want, r.history("a"))
			require.Contains(t, r.logged(), "was deleted")
		})
	}
}
