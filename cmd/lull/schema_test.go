package main

import (
	"database/sql"
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

func TestSchemaPrintsEachStoresOwn(t *testing.T) {
	for store, want := range map[string]string{
		"postgres":      "CREATE FUNCTION lull_append",
		"mongodb":       `db.lull_appends.createIndex({ keys: 1 }, { name: "keys", unique: true });`,
		"dynamodb":      `"KeySchema"`,
		"opensearch":    `"lull_format": 1`,
		"elasticsearch": `"lull_format": 1`,
	} {
		out, err := lull(t, "schema", store)
		require.NoError(t, err)
		require.Contains(t, out, want)
		require.Equal(t, want[0] == '"', json.Valid([]byte(out)), "whether the schema of %s is JSON", store)
	}
	_, err := lull(t, "schema", "oracle")
	require.ErrorContains(t, err, `must be one of "sqlite"`)
}

func TestAStoreOpensTablesMadeFromThePrintedSchema(t *testing.T) {
	out, err := lull(t, "schema", "sqlite")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "events.db")
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), out+`INSERT INTO lull_subscriptions VALUES ('totals', NULL, 0, 'here');`)
	require.NoError(t, err)
	require.NoError(t, db.Close())

	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	store := sqlstore.OpenSQLite(root, path)
	require.NoError(t, root.Start(t.Context()))
	at, err := store.Checkpoint(t.Context(), "totals")
	require.NoError(t, err)
	require.EqualValues(t, "here", at)
	_, err = root.Stop(t.Context())
	require.NoError(t, err)
}
