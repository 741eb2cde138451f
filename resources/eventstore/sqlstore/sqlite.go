package sqlstore

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

const (
	sqliteOptions = "_txlock=immediate&_busy_timeout=10000&_synchronous=FULL"
	// A batch touches an index page for each of its streams. The writer keeps those pages in its
	// cache, and lets the write-ahead log grow so that it copies each to the file less often.
	sqliteWriterOptions = "&_pragma=cache_size(-32768)&_pragma=wal_autocheckpoint(8192)&_pragma=journal_size_limit(67108864)"
)

// OpenSQLite returns a store in the file at path. Start-up creates the file and its tables if
// need be, but not its folder. The runtime closes it.
//
// Every commit is synced to disk. Processes on one machine can share the file.
func OpenSQLite(root *supervisor.Root, path string) *Store {
	var check settings.Check
	check.Require(path != "" && path != ":memory:", "the path is %q: give a file, or use memstore", path)
	check.Require(!strings.Contains(path, "\x00"), "the path holds a NUL byte")
	absolute, err := filepath.Abs(path)
	check.Add("", err)
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"), RawQuery: sqliteOptions}

	// Writers queue for one connection, rather than poll for the file's lock.
	db, writeDB := sqlitePool(uri.String(), max(4, 2*runtime.GOMAXPROCS(0))), sqlitePool(uri.String()+sqliteWriterOptions, 1)
	writes := &prepared{db: writeDB}
	d := &driver{name: "sqlite " + path, db: db, txDB: writeDB, reads: &prepared{db: db}, writes: writes, dialect: dialect{
		append: sqliteAppender{writes}.append,
		findSQL: `SELECT seq, request_id, body FROM json_each($3) AS ids CROSS JOIN lull_records AS r INDEXED BY lull_records_by_request
			WHERE r.kind = $1 AND r.key = $2 AND r.request_id = unhex(ids.value)`,
		list:     hexList,
		nowSQL:   `CAST(round(unixepoch('subsec') * 1000) AS integer)`,
		enterSQL: `SELECT '' FROM lull_subscriptions WHERE name = $1 AND owner = $2`,
	}}
	resources.Add(root, resources.Resource{
		Name:     d.name,
		Validate: check.Err,
		Open:     func(ctx context.Context) error { return explainSQLite(openSQLite(ctx, writeDB, absolute)) },
		Close:    func(context.Context) error { return errors.Join(db.Close(), writeDB.Close()) },
	})
	return newStore(root, d)
}

// sqlitePool returns a pool that has not connected yet.
func sqlitePool(uri string, size int) *sql.DB {
	db, _ := sql.Open("sqlite", uri) // fails only for a driver that is not registered
	return sized(db, size)
}

func openSQLite(ctx context.Context, db *sql.DB, path string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("its folder must exist: %w", err)
	}
	if err := enterWAL(ctx, db); err != nil {
		return err
	}
	return transact(ctx, db, func(tx *sql.Tx) error {
		if err := ensureSchema(ctx, tx, `SELECT count(*) FROM sqlite_schema WHERE name = 'lull_format'`, SQLiteSchema()); err != nil {
			return err
		}
		// SQLite opens a read-only file without complaint.
		_, err := tx.ExecContext(ctx, `UPDATE lull_format SET version = version`)
		return err
	})
}

// enterWAL retries, because SQLite ignores the busy timeout when two connections switch at once.
func enterWAL(ctx context.Context, db *sql.DB) error {
	for {
		mode, err := first(query(ctx, db, scanOne[string], `PRAGMA journal_mode = WAL`))
		if err == nil && mode != "wal" {
			return errors.New("its file system does not support write-ahead logging: use a local disk")
		}
		if sqliteCode(err) != codes.SQLITE_BUSY {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff // without the extended part
	}
	return codes.SQLITE_OK
}

func explainSQLite(err error) error {
	switch sqliteCode(err) {
	case codes.SQLITE_CANTOPEN, codes.SQLITE_READONLY, codes.SQLITE_PERM:
		return fmt.Errorf("it must be a writable file in a writable folder: %w", err)
	case codes.SQLITE_NOTADB, codes.SQLITE_CORRUPT:
		return fmt.Errorf("the file is corrupt, or is not a SQLite database: %w", err)
	}
	return err
}

// hexList returns a JSON array that carries any bytes.
func hexList(ids []string) any {
	quoted := make([]string, len(ids))
	for i, id := range ids {
		quoted[i] = `"` + hex.EncodeToString([]byte(id)) + `"`
	}
	return "[" + strings.Join(quoted, ",") + "]"
}

// sqliteInsert ignores a record that breaks a unique index. One that would leave a gap gets a NULL
// number, and so is ignored too.
const sqliteInsert = `INSERT OR IGNORE INTO lull_records (kind, key, seq, request_id, body) VALUES (?1, ?2,
	CASE WHEN ?3 = 1 OR EXISTS (SELECT 1 FROM lull_records WHERE kind = ?1 AND key = ?2 AND seq = ?3 - 1) THEN ?3 END, ?4, ?5)`

type sqliteAppender struct{ *prepared }

func (s sqliteAppender) append(ctx context.Context, batch []eventstore.Append, results []error) error {
	insert, err := s.statement(ctx, sqliteInsert)
	if err != nil {
		return fmt.Errorf("%w: %w", resources.ErrNotWritten, err)
	}
	if len(batch) == 1 && len(batch[0].Records) == 1 { // one statement is its own transaction
		stored, err := insertRecords(ctx, insert, batch[0])
		if err == nil && stored == 0 {
			results[0] = eventstore.ErrConflict
		}
		return err
	}
	return transact(ctx, s.db, func(tx *sql.Tx) error {
		// The transaction watches ctx. A statement that did so too would cost a goroutine.
		ctx := context.WithoutCancel(ctx)
		insert := tx.StmtContext(ctx, insert)
		for i, a := range batch {
			stored, err := insertRecords(ctx, insert, a)
			if err == nil && stored < len(a.Records) {
				results[i] = eventstore.ErrConflict
				if stored > 0 {
					_, err = tx.ExecContext(ctx, `DELETE FROM lull_records WHERE kind = ? AND key = ? AND seq >= ?`,
						[]byte(a.Stream.Kind), []byte(a.Stream.Key), a.Records[0].Seq)
				}
			}
			if err != nil {
				return fmt.Errorf("%w: %w", resources.ErrNotWritten, err)
			}
		}
		return nil
	})
}

// insertRecords returns how many records it stored before one was ignored.
func insertRecords(ctx context.Context, insert *sql.Stmt, a eventstore.Append) (int, error) {
	kind, key := []byte(a.Stream.Kind), []byte(a.Stream.Key)
	for i, r := range a.Records {
		result, err := insert.ExecContext(ctx, kind, key, r.Seq, []byte(r.RequestID), blob(r.Body))
		if err != nil {
			return i, err
		}
		if rows, err := result.RowsAffected(); err != nil || rows == 0 {
			return i, err
		}
	}
	return len(a.Records), nil
}
