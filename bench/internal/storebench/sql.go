package storebench

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/lull-go/lull/resources/eventstore"
)

const (
	sqlSchema = `
		CREATE TABLE IF NOT EXISTS lull_bench_events (
			key text, seq bigint, request_id text NOT NULL, body {bytes} NOT NULL, PRIMARY KEY (key, seq), UNIQUE (key, request_id));
		CREATE TABLE IF NOT EXISTS lull_bench_snapshots (key text PRIMARY KEY, seq bigint NOT NULL, body {bytes} NOT NULL)`
	sqlLoad = `
		SELECT seq, body, true FROM lull_bench_snapshots WHERE key = $1 UNION ALL
		SELECT seq, body, false FROM lull_bench_events
		WHERE key = $1 AND seq > coalesce((SELECT seq FROM lull_bench_snapshots WHERE key = $1), 0) ORDER BY seq`
	sqlInsert = `INSERT INTO lull_bench_events VALUES ($1, $2, $3, $4)`
	sqlSave   = `INSERT INTO lull_bench_snapshots VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET seq = excluded.seq, body = excluded.body`
)

// sqlTable has tables of its own, free of what lull's need for their log.
type sqlTable struct {
	readers, writers      *sql.DB
	loads, inserts, saves *sql.Stmt
}

// openSQLite has the store's own settings. Its writers queue for one connection.
func openSQLite(ctx context.Context, path string) (table, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "_busy_timeout=10000" +
		"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-32768)&_pragma=wal_autocheckpoint(8192)"}
	return openSQL(ctx, pool("sqlite", uri.String(), 2*runtime.GOMAXPROCS(0)), pool("sqlite", uri.String(), 1), "blob")
}

// openPostgres has enough connections for the server to join their commits.
func openPostgres(ctx context.Context, address string) (table, error) {
	db := pool("pgx", address, 64)
	return openSQL(ctx, db, db, "bytea")
}

func pool(driver, address string, size int) *sql.DB {
	db, _ := sql.Open(driver, address) // fails only for an unknown driver, and sqlstore brings both
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

func openSQL(ctx context.Context, readers, writers *sql.DB, bytesType string) (table, error) {
	_, err := writers.ExecContext(ctx, strings.ReplaceAll(sqlSchema, "{bytes}", bytesType))
	prepare := func(db *sql.DB, text string) (statement *sql.Stmt) {
		if err == nil {
			statement, err = db.PrepareContext(ctx, text)
		}
		return statement
	}
	t := sqlTable{readers, writers, prepare(readers, sqlLoad), prepare(writers, sqlInsert), prepare(writers, sqlSave)}
	if err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

// The statements get a context that cannot end: watching one costs the SQLite driver a goroutine.

func (t sqlTable) load(ctx context.Context, key string) (snapshot eventstore.Snapshot, tail []eventstore.Record, err error) {
	rows, err := t.loads.QueryContext(context.WithoutCancel(ctx), key)
	if err != nil {
		return snapshot, nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var r eventstore.Record
		var isSnapshot bool
		if err := rows.Scan(&r.Seq, &r.Body, &isSnapshot); err != nil {
			return snapshot, nil, err
		}
		if isSnapshot {
			snapshot.Seq, snapshot.Body = r.Seq, r.Body
		} else {
			tail = append(tail, r)
		}
	}
	return snapshot, tail, rows.Err()
}

func (t sqlTable) insert(ctx context.Context, key string, r eventstore.Record) error {
	_, err := t.inserts.ExecContext(context.WithoutCancel(ctx), key, r.Seq, r.RequestID, r.Body)
	return err
}

func (t sqlTable) saveSnapshot(ctx context.Context, key string, seq int64, body []byte) error {
	_, err := t.saves.ExecContext(context.WithoutCancel(ctx), key, seq, body)
	return err
}

func (t sqlTable) close() error { return errors.Join(t.readers.Close(), t.writers.Close()) }
