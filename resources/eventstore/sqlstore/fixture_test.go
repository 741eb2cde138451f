package sqlstore_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/internal/sqltest"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

// copyOfFixture returns the path of a copy of a database that format 1 wrote. Every later release
// must open it, so it is never written again.
func copyOfFixture(t *testing.T, edit func([]byte) []byte) string {
	file, err := os.ReadFile(filepath.Join("testdata", "format1.db"))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "events.db")
	require.NoError(t, os.WriteFile(path, edit(file), 0o600))
	return path
}

func TestADatabaseOfTheFirstFormatOpens(t *testing.T) {
	path, ctx := copyOfFixture(t, func(file []byte) []byte { return file }), t.Context()
	var counters *aggregate.Kind[int, int, Added]
	store := sqltest.Opener(func(root *supervisor.Root) *sqlstore.Store {
		store := sqlstore.OpenSQLite(root, path)
		counters = aggregate.New(root, "counter", store, counting)
		return store
	}).Start(t)

	at, err := store.Checkpoint(ctx, "totals")
	require.NoError(t, err)
	entries, err := store.ReadLog(ctx, at, 10)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.Equal(t, "second", entries[0].RequestID)

	repeat, err := counters.Ask(ctx, "visits", 2, aggregate.RequestID("first"))
	require.NoError(t, err)
	require.EqualValues(t, 1, repeat.Version)
	next, err := counters.Ask(ctx, "visits", 10)
	require.NoError(t, err)
	require.Equal(t, 15, next.State)

	snapshot, err := store.LoadSnapshot(ctx, eventstore.Stream{Kind: "other", Key: "k"})
	require.NoError(t, err)
	require.Equal(t, "state", string(snapshot.Body))
	due := time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC)
	timers, err := store.Timers(ctx, "totals", 10)
	require.NoError(t, err)
	require.Equal(t, []eventstore.Timer{{ID: "expiry", Due: due, Body: []byte("body")}}, timers)
	letters, err := store.DeadLetters().List(ctx, "", 10)
	require.NoError(t, err)
	require.Equal(t, []actors.DeadLetter{{Ref: "1", Time: due, Kind: "counter", Error: "failed", Attempts: 5, Origin: actors.Origin{
		Key: "visits", Headers: []actors.Header{{Name: "name", Value: []byte("value")}}, Payload: []byte("payload"),
	}}}, letters)
}
