//go:build integration

package stores_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/internal/sqltest"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// pgURL is a database on a test server.
type pgURL string

func (u pgURL) with(option, value string) pgURL {
	separator := "?"
	if strings.Contains(string(u), "?") {
		separator = "&"
	}
	return u + pgURL(separator+option+"="+url.PathEscape(value))
}

func (u pgURL) connect(t testing.TB) *sql.DB {
	db, err := sql.Open("pgx", string(u))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// fresh returns the URL of an empty schema.
func (u pgURL) fresh(t testing.TB) pgURL {
	db, name := u.connect(t), servers.Name()
	sqltest.Exec(t, db, `CREATE SCHEMA `+name)
	t.Cleanup(func() { sqltest.Exec(t, db, `DROP SCHEMA `+name+` CASCADE`) })
	return u.with("search_path", name)
}

func (u pgURL) owned() sqltest.Opener {
	return func(root *supervisor.Root) *sqlstore.Store { return sqlstore.OpenPostgres(root, string(u)) }
}

func pgInjected(db *sql.DB) sqltest.Opener {
	return func(root *supervisor.Root) *sqlstore.Store { return sqlstore.NewPostgres(root, db) }
}

func pgLogKeys(t *testing.T, log eventstore.Log) (keys []string) {
	entries, err := log.ReadLog(t.Context(), "", 100)
	require.NoError(t, err)
	for _, e := range entries {
		keys = append(keys, e.Stream.Key)
	}
	return keys
}

// pgAtCommit runs PL/pgSQL for each new record as its transaction commits.
func pgAtCommit(t *testing.T, db *sql.DB, body string) {
	sqltest.Exec(t, db, `CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN `+body+` RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON lull_records INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION at_commit()`)
}

func TestPostgres(t *testing.T) {
	server := pgURL(servers.Postgres(t).URL)
	t.Run("Conforms", func(t *testing.T) { storetest.LogStore(t, server.fresh(t).owned(), storetest.Config{}) })
	t.Run("ConformsWhenInjectedAndWithoutPreparedStatements", func(t *testing.T) {
		db := server.fresh(t).with("default_query_exec_mode", "exec").connect(t)
		storetest.LogStore(t, pgInjected(db), storetest.Config{Slow: true})
		require.NoError(t, db.PingContext(t.Context()), "an injected database must stay open")
	})
	sqltest.Run(t, func(t testing.TB) sqltest.Opener { return server.fresh(t).owned() })
	for promise, check := range map[string]func(*testing.T, pgURL){
		"ASlowCommitIsNotOvertakenInTheLog":      func(t *testing.T, u pgURL) { pgSlowWriter(t, u, false) },
		"ARollbackDoesNotHoldUpTheLog":           func(t *testing.T, u pgURL) { pgSlowWriter(t, u, true) },
		"UnfitDefaultsAreOverriddenOrRefused":    pgUnfitDefaults,
		"AnAppendIsSynchronousOnAnyConnection":   pgSynchronousAppends,
		"AServiceWithoutDDLStartsOnAReadySchema": pgWithoutDDL,
		"AReadOnlyServerIsRefused":               pgReadOnly,
		"AnAppendReadsFewRowsOfALongStream":      pgPlans,
	} {
		t.Run(promise, func(t *testing.T) { check(t, server.fresh(t)) })
	}
}

// pgSlowWriter holds one process's append just before its commit, while another process appends.
func pgSlowWriter(t *testing.T, u pgURL, rollBack bool) {
	slow, fast, db, ctx := u.owned().Start(t), u.owned().Start(t), u.connect(t), t.Context()
	pgAtCommit(t, db, fmt.Sprintf(`IF NEW.key = 'slow' THEN PERFORM pg_advisory_xact_lock(96); ASSERT NOT %t; END IF;`, rollBack))
	gate, err := db.BeginTx(ctx, nil)
	require.NoError(t, err)
	_, err = gate.ExecContext(ctx, `SELECT pg_advisory_xact_lock(96)`)
	require.NoError(t, err)

	var results []chan error
	for i, write := range []func() error{
		func() error { return slow.Append(ctx, sqltest.Record("slow", 1)) },
		func() error { return fast.Append(ctx, sqltest.Record("fast", 1)) },
	} {
		result := make(chan error, 1)
		results = append(results, result)
		go func() { result <- write() }()
		require.Eventually(t, func() bool {
			return len(result)+sqltest.Value[int](t, db, `SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted`) > i
		}, time.Minute, 5*time.Millisecond)
	}
	require.Empty(t, pgLogKeys(t, fast))

	require.NoError(t, gate.Commit())
	require.NoError(t, <-results[1])
	if rollBack {
		require.ErrorIs(t, <-results[0], resources.ErrNotWritten)
		require.Equal(t, []string{"fast"}, pgLogKeys(t, fast))
	} else {
		require.NoError(t, <-results[0])
		require.Equal(t, []string{"slow", "fast"}, pgLogKeys(t, fast))
	}
}

func pgUnfitDefaults(t *testing.T, u pgURL) {
	for _, s := range []struct{ name, given, used string }{
		{"synchronous_commit", "off", "on"},
		{"synchronous_commit", "remote_apply", "remote_apply"},
		{"default_transaction_isolation", "serializable", "read committed"},
	} {
		u := u.with(s.name, s.given)
		require.Equal(t, s.used, sqltest.Value[string](t, u.owned().Start(t).DB(), `SHOW `+s.name))
		if s.given != s.used {
			require.ErrorContains(t, pgInjected(u.connect(t)).Refusal(t), s.name+" is "+s.given+": set it to "+s.used)
		}
	}
}

func pgSynchronousAppends(t *testing.T, u pgURL) {
	db := u.connect(t)
	db.SetMaxOpenConns(1)
	store := pgInjected(db).Start(t)
	pgAtCommit(t, db, `ASSERT current_setting('synchronous_commit') = 'on';`)
	sqltest.Exec(t, db, `SET synchronous_commit = off`)
	require.NoError(t, store.Append(t.Context(), sqltest.Record("a", 1)))
	require.Equal(t, "off", sqltest.Value[string](t, db, `SHOW synchronous_commit`), "the caller's session is as it was")
}

func pgWithoutDDL(t *testing.T, u pgURL) {
	db, role := u.connect(t), servers.Name()
	schema := sqltest.Value[string](t, db, `SELECT current_schema()`)
	sqltest.Exec(t, db, `CREATE ROLE `+role+`; GRANT USAGE ON SCHEMA `+schema+` TO `+role)
	t.Cleanup(func() { sqltest.Exec(t, db, `DROP OWNED BY `+role+`; DROP ROLE `+role) })
	service := u.with("role", role).owned()
	require.ErrorContains(t, service.Refusal(t), "lull schema")

	sqltest.Exec(t, db, sqlstore.PostgresSchema())
	sqltest.Exec(t, db, `GRANT SELECT ON lull_format, lull_records TO `+role)
	require.ErrorContains(t, service.Refusal(t), "permission denied")
	sqltest.Exec(t, db, `GRANT INSERT ON lull_records TO `+role+`;
		GRANT SELECT, INSERT, UPDATE, DELETE ON lull_snapshots, lull_subscriptions, lull_timers, lull_dead_letters TO `+role)
	storetest.LogStore(t, service, storetest.Config{Slow: true})
}

func pgReadOnly(t *testing.T, u pgURL) {
	u.owned().Start(t)
	require.ErrorContains(t, u.with("default_transaction_read_only", "on").owned().Refusal(t), "read-only")
}

// pgPlans has its statements planned on an empty table, which then grows with no new statistics.
func pgPlans(t *testing.T, u pgURL) {
	db := u.connect(t)
	db.SetMaxOpenConns(1)
	store, ctx := pgInjected(db).Start(t), t.Context()
	sqltest.Exec(t, db, `ALTER TABLE lull_records SET (autovacuum_enabled = false); ANALYZE lull_records`)
	step := func(seq int64) {
		a := sqltest.Record("long", seq)
		require.NoError(t, store.Append(ctx, a))
		found, err := store.Find(ctx, a.Stream, []string{a.Records[0].RequestID, "missing"})
		require.NoError(t, err)
		loaded, err := store.Load(ctx, a.Stream, seq-1, 100)
		require.NoError(t, err)
		require.Equal(t, [][]eventstore.Record{a.Records, a.Records}, [][]eventstore.Record{found, loaded})
		pair := sqltest.Record("long", seq+1) // which takes the other function
		pair.Records = append(pair.Records, sqltest.Record("long", seq+2).Records...)
		require.NoError(t, store.Append(ctx, pair))
	}
	rowsRead := func() int {
		sqltest.Exec(t, db, `SELECT pg_stat_force_next_flush()`)
		return sqltest.Value[int](t, db, `SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relid = 'lull_records'::regclass`)
	}
	for seq := range int64(10) {
		step(3*seq + 1)
	}
	sqltest.Exec(t, db, `INSERT INTO lull_records (seq, kind, key, request_id, body)
		SELECT n, 'kind', 'long', int8send(n), '{}' FROM generate_series(31::bigint, 20000) AS n`)
	before := rowsRead()
	step(20001)
	read := rowsRead() - before
	require.Positive(t, read)
	require.Less(t, read, 20)
}

func TestPostgresKeepsConfirmedAppendsThroughACrashAndADump(t *testing.T) {
	server := servers.Postgres(t, servers.Private())
	u, ctx := pgURL(server.URL), t.Context()
	store := u.with("synchronous_commit", "off").owned().Start(t)

	var writers, warm sync.WaitGroup
	confirmed := make([]int64, 16)
	for i := range confirmed {
		warm.Add(1)
		writers.Go(func() {
			warmed := sync.OnceFunc(warm.Done)
			defer warmed()
			for ; confirmed[i] < 100_000; confirmed[i]++ {
				if err := store.Append(ctx, sqltest.Record(fmt.Sprint(i), confirmed[i]+1)); err != nil {
					assert.ErrorIs(t, err, policy.ErrUnavailable)
					return
				}
				if confirmed[i] == 20 {
					warmed()
				}
			}
		})
	}
	warm.Wait()
	server.Kill()
	writers.Wait()
	server.Restart()

	require.Eventually(t, func() bool { return store.Append(ctx, sqltest.Record("after", 1)) == nil }, time.Minute, 10*time.Millisecond)
	for i, last := range confirmed {
		want := sqltest.Record(fmt.Sprint(i), last)
		got, err := store.Load(ctx, want.Stream, last-1, 1)
		require.NoError(t, err)
		require.Equal(t, want.Records, got)
	}

	// A checkpoint from before a dump is good in the restored database.
	checkpoint, err := store.Head(ctx)
	require.NoError(t, err)
	sqltest.Exec(t, store.DB(), `CREATE DATABASE restored`)
	restored, dump := u.with("dbname", "restored"), filepath.Join(t.TempDir(), "dump")
	pgRun(ctx, t, "pg_dump", "--format", "custom", "--file", dump, "--dbname", string(u))
	pgRun(ctx, t, "pg_restore", "--dbname", string(restored), dump)
	store = restored.owned().Start(t)
	require.NoError(t, store.Append(ctx, sqltest.Record("after", 2)))
	entries, err := store.ReadLog(ctx, checkpoint, 10)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.EqualValues(t, 2, entries[0].Seq)
}

func pgRun(ctx context.Context, t *testing.T, program string, args ...string) {
	postgres, err := filepath.EvalSymlinks(servers.Tool(t, "postgres"))
	require.NoError(t, err)
	output, err := exec.CommandContext(ctx, filepath.Join(filepath.Dir(postgres), program), args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func BenchmarkPostgresAppend(b *testing.B) {
	server := pgURL(servers.Postgres(b).URL)
	sqltest.Benchmark(b, func(t testing.TB) sqltest.Opener { return server.fresh(t).owned() })
}
