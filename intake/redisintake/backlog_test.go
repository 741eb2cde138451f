package redisintake

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
)

// backlog is a stream of numbered entries, and a reader that has begun to read ahead.
type backlog struct {
	stream
	reader  *reader
	fetched []intake.Record
}

const backlogLength = 5 * maxCount

var ample = intake.Room{Records: 2 * maxCount, Bytes: 1 << 30}

func newBacklog(t *testing.T) *backlog {
	b := &backlog{stream: newStream(t)}
	for n := range backlogLength {
		b.add(strconv.Itoa(n))
	}
	for b.reader = b.take("first"); b.reader.ahead == nil; {
		require.Less(t, len(b.fetched), backlogLength, "it never read ahead")
		require.NoError(t, b.fetch(ample))
	}
	t.Cleanup(func() { b.reader.awaitAhead() })
	return b
}

func (b *backlog) fetch(room intake.Room) error {
	records, err := b.reader.Fetch(b.Context(), room)
	b.fetched = append(b.fetched, records...)
	return err
}

func (b *backlog) pending() int { return int(b.client.XPending(b.Context(), "s", "g").Val().Count) }

func (b *backlog) all() *intake.Batch {
	batch := new(intake.Batch)
	for i := range slices.Backward(b.fetched) {
		batch.Done = append(batch.Done, &b.fetched[i])
	}
	return batch
}

func TestAReadAheadThatIsLostSkipsAndRepeatsNothing(t *testing.T) {
	b := newBacklog(t)
	<-b.reader.ahead
	b.reader.ahead <- reply{err: strconv.ErrSyntax}
	require.Error(t, b.fetch(ample))
	for len(b.fetched) < backlogLength {
		require.NoError(t, b.fetch(ample))
	}
	for n, record := range b.fetched {
		require.Equal(t, strconv.Itoa(n), string(record.Value))
	}
}

func TestAReadAheadStaysWithinTheRoom(t *testing.T) {
	b := newBacklog(t)
	require.NoError(t, b.fetch(intake.Room{Records: 2*maxCount - 1, Bytes: 1 << 30}))
	require.Nil(t, b.reader.ahead)
	require.Equal(t, len(b.fetched), b.pending())
}

func TestThousandsOfEntriesAreAcknowledgedOnlyUnderTheLease(t *testing.T) {
	b := newBacklog(t)
	b.reader.awaitAhead()
	require.NoError(t, b.reader.Settle(t.Context(), b.all()))
	require.Equal(t, maxCount, b.pending(), "what was read ahead stays")
	next := b.client.XPending(t.Context(), "s", "g").Val().Lower
	require.NoError(t, b.reader.lease.transact(t.Context(), []any{"xack", "s", "g", next}))
	require.Equal(t, maxCount-1, b.pending(), "a transaction does it without the script")

	b = newBacklog(t)
	b.reader.awaitAhead()
	b.server.FastForward(time.Hour)
	require.NoError(t, b.server.Set(b.reader.lease.key(), "second"))
	require.ErrorIs(t, b.reader.Settle(t.Context(), b.all()), intake.ErrTermOver)
	require.Equal(t, len(b.fetched)+maxCount, b.pending())
}
