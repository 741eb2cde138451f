package sqlstore

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

const (
	sqliteOptions       = "_txlock=immediate&_synchronous=FULL"
	sqliteReaderOptions = "&_busy_timeout=10000"
	// A batch rewrites an index page for each of its streams. So pages are small, the writer keeps
	// many in its cache, and the write-ahead log grows to 32 MiB before they are copied to the file.
	sqliteWriterOptions = "&_pragma=page_size(2048)&_pragma=cache_size(-32768)&_pragma=wal_autocheckpoint(16384)&_pragma=journal_size_limit(67108864)"
)

const mustBeWritable = "it must be a writable file in a writable folder"

// OpenSQLite returns a store in the file at path. Start-up creates the file and its tables if
// need be, but not its folder. A new file has mode 0600. The runtime closes it.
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
	db, writeDB := sqlitePool(uri.String()+sqliteReaderOptions, max(4, 2*runtime.GOMAXPROCS(0))), sqlitePool(uri.String()+sqliteWriterOptions, 1)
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
	if err := createPrivately(path); err != nil {
		return fmt.Errorf("%s: %w", mustBeWritable, err)
	}
	// SQLite would give its side files the same mode, and they would outlast the file's repair.
	for _, file := range []string{path, path + "-wal", path + "-shm"} {
		if info, err := os.Stat(file); err == nil && info.Mode()&0o200 == 0 {
			return fmt.Errorf("%s: %s is read-only", mustBeWritable, filepath.Base(file))
		}
	}
	mode, err := patiently(ctx, func() (string, error) { return first(query(ctx, db, scanOne[string], `PRAGMA journal_mode = WAL`)) })
	if err != nil {
		return err
	}
	if mode != "wal" {
		return errors.New("its file system does not support write-ahead logging: use a local disk")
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

// creating keeps this process from opening a new database until its creator has closed it: closing
// any descriptor of a file drops all the locks that the process has on it.
var creating sync.Mutex

// createPrivately makes a missing file, which SQLite would let everyone read. The -wal and -shm
// files get the same mode from SQLite.
func createPrivately(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// patiently repeats a call for as long as another connection has the file locked. SQLite's own busy
// timeout backs off to ten tries a second, which a busy process can starve, and does not cover two
// connections that switch to write-ahead logging at once.
func patiently[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for {
		result, err := call()
		if sqliteCode(err) != codes.SQLITE_BUSY {
			return result, explainIO(err)
		}
		if err := pause.For(ctx, time.Millisecond); err != nil {
			return result, fmt.Errorf("another connection holds the lock: %w", err)
		}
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
		return fmt.Errorf("%s: %w", mustBeWritable, err)
	case codes.SQLITE_NOTADB, codes.SQLITE_CORRUPT:
		return fmt.Errorf("the file is corrupt, or is not a SQLite database: %w", err)
	}
	return err
}

// explainIO adds to "disk I/O error", which is all that SQLite says of a quota or a limit on files.
func explainIO(err error) error {
	if sqliteCode(err) == codes.SQLITE_IOERR {
		return fmt.Errorf("the disk may be full, over a quota or failing: %w", err)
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
