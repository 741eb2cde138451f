package aggregate_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors/aggregate"
)

// inPairs returns an account of 200 events, two to a command, with a stored rejection after each.
func inPairs(t *testing.T, db *database) *accounts {
	b := bank()
	b.SnapshotEvery = 150
	b.Decide = func(meta aggregate.Meta, a account, m move) ([]moved, error) {
		events, err := bank().Decide(meta, a, m)
		return append(events, events...), err
	}
	k := start(t, db, b)
	for range 100 {
		require.NoError(t, k.Tell(ctx, "a", move{By: 1}))
		require.NoError(t, k.Tell(ctx, "a", move{By: -1000}))
	}
	require.Equal(t, 200, read(t, k).Balance)
	return k
}

func TestHistoryListsEveryEventOnceInPages(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := inPairs(t, db)
		var cursor aggregate.Cursor
		var version int64
		for _, want := range []int{76, 76, 48, 0} {
			page, next, err := k.History(ctx, "a", cursor, 75)
			require.NoError(t, err)
			require.Len(t, page, want)
			for _, e := range page {
				version++
				require.Equal(t, version, e.Version)
			}
			cursor = next
		}
		for _, limit := range []int{0, aggregate.MaxPage + 1} {
			_, _, err := k.History(ctx, "a", 0, limit)
			require.ErrorIs(t, err, aggregate.ErrBadRequest)
		}
	})
}

func TestReadAtGivesAnyVersionEvenInsideACommand(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := inPairs(t, db)
		for _, version := range []int64{0, 1, 2, 149, 150, 151, 199, 200} {
			r, err := k.ReadAt(ctx, "a", version)
			require.NoError(t, err)
			require.Equal(t, version, r.Version)
			require.EqualValues(t, version, r.State.Balance)
		}
		require.ErrorIs(t, errOf(k.ReadAt(ctx, "a", 201)), aggregate.ErrVersion)
		require.ErrorIs(t, errOf(k.ReadAt(ctx, "a", -1)), aggregate.ErrVersion)
	})
}

func TestAwaitReturnsWhatAnotherProcessDecided(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k, other := start(t, db, bank()), start(t, db, bank())
		time.AfterFunc(time.Minute, func() {
			assert.NoError(t, other.Tell(ctx, "a", move{5, "n"}, id("r")))
			assert.NoError(t, other.Tell(ctx, "a", move{By: 1}))
		})
		r, err := k.Await(ctx, "a", "r")
		require.NoError(t, err)
		require.Equal(t, result{1, []moved{{5, "n"}}, account{5, map[string]int{"n": 1}}}, r)

		limited, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		require.ErrorIs(t, errOf(k.Await(limited, "a", "never sent")), context.DeadlineExceeded)
	})
}
