package sqlstore_test

import (
	"context"
	"database/sql"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/sqltest"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func sqliteAt(path string) sqltest.Opener {
	return func(root *supervisor.Root) *sqlstore.Store { return sqlstore.OpenSQLite(root, path) }
}

func newSQLite(t testing.TB) sqltest.Opener { return sqliteAt(filepath.Join(t.TempDir(), "events.db")) }

func TestSQLiteConforms(t *testing.T) {
	t.Parallel()
	storetest.LogStore(t, newSQLite(t), storetest.Config{})
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	sqltest.Run(t, newSQLite)
}

func TestSQLiteSyncsEveryCommitOnEveryConnection(t *testing.T) {
	store := newSQLite(t).Start(t)
	const settings = `SELECT journal_mode || ' ' || synchronous FROM pragma_journal_mode, pragma_synchronous`
	require.Equal(t, "wal 2", sqltest.Value[string](t, store.DB(), settings))

	_, err := store.Claim(t.Context(), "name", "owner", time.Hour)
	require.NoError(t, err)
	var writers string
	require.NoError(t, store.Transact(t.Context(), "name", "owner", "", func(tx *sql.Tx) error { return tx.QueryRow(settings).Scan(&writers) }))
	require.Equal(t, "wal 2", writers)
}

func TestSQLiteFilesArePrivateUnlessTheirOwnerHasSaidOtherwise(t *testing.T) {
	fresh, shared := filepath.Join(t.TempDir(), "events.db"), filepath.Join(t.TempDir(), "events.db")
	require.NoError(t, os.WriteFile(shared, nil, 0o600))
	require.NoError(t, os.Chmod(shared, 0o640))
	for path, want := range map[string]fs.FileMode{fresh: 0o600, shared: 0o640} {
		require.NoError(t, sqliteAt(path).Start(t).Append(t.Context(), sqltest.Record("a", 1)))
		for _, suffix := range []string{"", "-wal", "-shm"} {
			info, err := os.Stat(path + suffix)
			require.NoError(t, err)
			require.Equal(t, want, info.Mode(), path+suffix)
		}
	}
}

func TestSQLitePathsAreTakenLiterally(t *testing.T) {
	for _, name := range []string{"a?mode=memory", "a#b", "a%20b%", " a b ", "file:a", "é&=;+'"} {
		t.Chdir(t.TempDir())
		require.NoError(t, os.Mkdir(name, 0o700))
		require.NoError(t, sqliteAt(filepath.Join(name, name)).Start(t).Append(t.Context(), sqltest.Record("a", 1)))
		require.FileExists(t, filepath.Join(name, name))
	}
}

func TestSQLiteStartUpNamesTheCauseAndLeavesTheFileAlone(t *testing.T) {
	dir, text := t.TempDir(), strings.Repeat("not a database\n", 100)
	notes := filepath.Join(dir, "notes.txt")
	require.NoError(t, os.WriteFile(notes, []byte(text), 0o600))

	damaged := copyOfFixture(t, func(file []byte) []byte { return file[:5000] })
	// Permissions do not bind root. This byte of the header makes a file read-only for anyone.
	readOnly := copyOfFixture(t, func(file []byte) []byte { file[18] = 3; return file })

	for path, cause := range map[string]string{
		"":                                    "give a file",
		":memory:":                            "use memstore",
		filepath.Join(dir, "a\x00b"):          "NUL",
		filepath.Join(dir, "missing", "a.db"): "its folder must exist",
		filepath.Join(notes, "a.db"):          "writable folder",
		dir:                                   "writable file",
		notes:                                 "not a SQLite database",
		damaged:                               "corrupt",
		readOnly:                              "writable file",
	} {
		err := sqliteAt(path).Refusal(t)
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, path)
	}
	after, err := os.ReadFile(notes)
	require.NoError(t, err)
	require.Equal(t, text, string(after))
}

func TestSQLiteOpensNothingBeforeStartUp(t *testing.T) {
	path, root := filepath.Join(t.TempDir(), "events.db"), supervisor.New(supervisor.Config{})
	store := sqlstore.OpenSQLite(root, path)
	_, err := root.Stop(t.Context())
	require.NoError(t, err)
	require.ErrorContains(t, store.DB().Ping(), "closed")
	_, err = os.Stat(path)
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestSQLiteReadsGoOnAndWritesWaitWhileAnotherWriterHoldsTheFile(t *testing.T) {
	open := newSQLite(t)
	store, ctx := open.Start(t), t.Context()
	require.NoError(t, store.Append(ctx, sqltest.Record("a", 1)))
	tx, err := open.Start(t).DB().BeginTx(ctx, nil)
	require.NoError(t, err)

	waiting := make(chan error, 1)
	go func() { waiting <- store.Append(ctx, sqltest.Record("a", 2)) }()
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	_, err = store.Claim(brief, "name", "owner", time.Hour)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	entries, err := store.ReadLog(ctx, "", 10)
	require.NoError(t, err)
	require.Len(t, entries, 1)

	require.NoError(t, tx.Rollback())
	require.NoError(t, <-waiting)
}
