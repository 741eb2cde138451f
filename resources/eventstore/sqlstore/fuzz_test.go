package sqlstore_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/sqltest"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

func fuzzedStore(f *testing.F) *sqlstore.Store {
	path := filepath.Join(f.TempDir(), "events.db")
	return sqltest.Opener(func(root *supervisor.Root) *sqlstore.Store { return sqlstore.OpenSQLite(root, path) }).Start(f)
}

// FuzzDeadLetterRow checks that a row which can be read can be stored again, and is then the same.
func FuzzDeadLetterRow(f *testing.F) {
	f.Add("2030-01-02T03:04:05Z", `[["bg==","dg=="],["",null],[null,"aQ==","AQAAAAAAAAAAAAAAAP//"]]`)
	f.Add("", `[[null]]`)
	store := fuzzedStore(f)
	letters := store.DeadLetters()
	require.NoError(f, letters.Put(f.Context(), actors.DeadLetter{}))
	f.Fuzz(func(t *testing.T, at, headers string) {
		_, err := store.DB().ExecContext(t.Context(), `UPDATE lull_dead_letters SET time = $1, headers = $2`, at, headers)
		require.NoError(t, err)
		want, err := letters.Get(t.Context(), "1")
		if err != nil || letters.Put(t.Context(), want) != nil { // in UTC its year may be out of range
			return
		}
		again, err := letters.List(t.Context(), "1", 1)
		require.NoError(t, err)
		require.NoError(t, letters.Remove(t.Context(), again[0].Ref))
		want.Ref, want.Time, want.Sent = again[0].Ref, want.Time.UTC(), want.Sent.UTC()
		require.Equal(t, want, again[0])
	})
}

// FuzzCheckpoint checks that a checkpoint is refused by name, or passes over only what it covers.
func FuzzCheckpoint(f *testing.F) {
	for _, at := range []string{"", "0000000000000000001", "-1", "9223372036854775808"} {
		f.Add(at)
	}
	store := fuzzedStore(f)
	for seq := range int64(3) {
		require.NoError(f, store.Append(f.Context(), sqltest.Record("a", seq+1)))
	}
	f.Fuzz(func(t *testing.T, at string) {
		entries, err := store.ReadLog(t.Context(), eventstore.Position(at), 10)
		if err != nil {
			require.ErrorContains(t, err, "is not a position")
			return
		}
		require.Regexp(t, []string{`^0*([3-9]|[1-9]\d+)$`, `^0*2$`, `^0*1$`, `^0*$`}[len(entries)], at)
	})
}
