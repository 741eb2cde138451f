package aggregate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor/policy"
)

// FuzzSnapshot checks that no damage to a snapshot changes the state that is loaded.
func FuzzSnapshot(f *testing.F) {
	f.Add(uint(0), []byte{}, int64(8))
	f.Add(uint(90), []byte{1, 2}, int64(8))
	f.Add(uint(0), []byte{}, int64(9))
	f.Fuzz(func(t *testing.T, at uint, flips []byte, seq int64) {
		bubble(t, func(t *testing.T, db *database) {
			s := fill(t, db, snapshotting(), 1)
			for i, flip := range flips[:min(len(flips), 4)] {
				s.Body[(at+uint(i))%uint(len(s.Body))] ^= flip
			}
			s.Seq = max(seq, s.Seq)
			require.NoError(t, db.SaveSnapshots(ctx, []eventstore.Snapshot{s}))
			got, err := start(t, db, snapshotting()).Read(ctx, "a")
			require.NoError(t, err)
			require.Equal(t, result{Version: 10, State: account{10, map[string]int{"": 10}}}, got)
		})
	})
}

// FuzzHistory checks that a stored record is read alike by a load and by History, or parks its key.
func FuzzHistory(f *testing.F) {
	f.Add(`{"format":1,"version":2,"events":[{"name":"moved","data":{"By":5,"Note":"n"}},{"name":"moved","bytes":"e30="}]}`)
	f.Add(`{"format":1,"version":0,"rejection":["no"]}`)
	f.Add(`{"format":1,"version":1,"events":[{"name":"gone"}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		bubble(t, func(t *testing.T, db *database) {
			store(t, db, "1", body)
			k := start(t, db, withState(func(sum int, e moved) int { return sum + e.By }))
			got, err := k.Read(ctx, "a")
			events, _, historyErr := k.History(ctx, "a", 0, 10)
			if err != nil {
				require.ErrorIs(t, err, policy.ErrUnknownType)
				require.ErrorIs(t, historyErr, policy.ErrUnknownType)
				return
			}
			require.NoError(t, historyErr)
			for _, e := range events {
				got.State -= e.Event.By
			}
			require.Zero(t, got.State)
		})
	})
}
