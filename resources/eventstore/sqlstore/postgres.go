package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// OpenPostgres returns a store in the PostgreSQL database at url, which is a URL or a list of
// keyword=value settings. Start-up connects, and creates the tables unless they are there. The
// runtime closes the connections, of which there are at most 16.
//
// Where the server's defaults differ, the connections use synchronous commits and the read
// committed isolation level.
func OpenPostgres(root *supervisor.Root, url string) *Store {
	name := "postgres"
	cfg, invalid := parsePostgres(url)
	if invalid == nil {
		name = fmt.Sprintf("postgres %s:%d/%s", cfg.Host, cfg.Port, cfg.Database)
	}
	pool := func(size int) *sql.DB {
		refuse := func(context.Context, *pgx.ConnConfig) error { return invalid }
		return sized(stdlib.OpenDB(cfg, stdlib.OptionBeforeConnect(refuse), stdlib.OptionAfterConnect(overrideDefaults)), size)
	}
	// Writes have connections of their own, so that no crowd of readers can hold them up.
	db, writes := pool(12), pool(4)
	resources.Add(root, resources.Resource{
		Name:     name,
		Validate: func() error { return invalid },
		Close:    func(context.Context) error { return errors.Join(db.Close(), writes.Close()) },
	})
	return newPostgres(root, name, db, writes)
}

// NewPostgres is [OpenPostgres] on a database of the caller's, which is never closed or
// reconfigured. Its driver must be pgx's, wrapped or not. Start-up refuses one whose commits are
// asynchronous, or whose default isolation level is not read committed.
func NewPostgres(root *supervisor.Root, db *sql.DB) *Store {
	return newPostgres(root, "postgres", db, db)
}

func newPostgres(root *supervisor.Root, name string, db, writes *sql.DB) *Store {
	var check settings.Check
	check.Require(db != nil, "the database is nil")
	resources.Add(root, resources.Resource{
		Name:     name,
		Validate: check.Err,
		Open:     func(ctx context.Context) error { return openPostgres(ctx, writes) },
	})
	return newStore(root, &driver{name: name, db: db, txDB: db, reads: replanned{db}, writes: writes, dialect: dialect{
		append: func(ctx context.Context, batch []eventstore.Append, results []error) error {
			return appendPostgres(ctx, writes, batch, results)
		},
		// With a plain equality the planner may take the index by stream, and read the whole stream.
		findSQL: `SELECT r.seq, r.request_id, r.body FROM unnest($3::bytea[]) AS ids (id), LATERAL (
				SELECT * FROM lull_records WHERE (request_id, kind, key) >= (ids.id, $1, $2) ORDER BY request_id, kind, key LIMIT 1
			) AS r WHERE (r.request_id, r.kind, r.key) = (ids.id, $1, $2)`,
		list:   byteaList,
		nowSQL: `floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint`,
		// The timeout frees the locks of a runner that froze or vanished, for its successor.
		enterSQL: `SELECT set_config('idle_in_transaction_session_timeout', '1min', true) FROM lull_subscriptions WHERE name = $1 AND owner = $2`,
	}})
}

// replanned has each query planned for the table as it is now. A prepared one that was planned for a
// small table would scan all of a large one, until the server next analyzed it.
type replanned struct{ *sql.DB }

func (r replanned) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	return r.DB.QueryContext(ctx, text, append([]any{pgx.QueryExecModeCacheDescribe}, args...)...)
}

// parsePostgres passes on the parser's errors about options. Those about syntax can quote a password.
func parsePostgres(url string) (pgx.ConnConfig, error) {
	if url == "" {
		return pgx.ConnConfig{}, errors.New("the URL is empty")
	}
	cfg, err := pgx.ParseConfig(url)
	if option, ok := errors.AsType[*pgconn.ParseConfigError](err); ok && !strings.Contains(err.Error(), "failed to parse as") {
		option.ConnString = "the URL"
		return pgx.ConnConfig{}, option
	}
	// A bare @ or / in a password spills the rest of it into the host or the database.
	if err != nil || strings.Contains(cfg.Host, "@") || strings.Contains(cfg.Database, "@") && !strings.Contains(url, "%40") {
		return pgx.ConnConfig{}, errors.New("the URL is not valid: " +
			"write postgres://user:password@host:port/database?option=value, with the password percent-encoded")
	}
	return *cfg, nil
}

// unfitSQL selects the settings that the store cannot work with, and what they should be.
const unfitSQL = `SELECT name, current_setting(name) AS actual, fit FROM (VALUES
		('synchronous_commit', 'on', current_setting('synchronous_commit') = 'off'),
		('default_transaction_isolation', 'read committed', current_setting('default_transaction_isolation') <> 'read committed')
	) AS s (name, fit, unfit) WHERE unfit`

func overrideDefaults(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT set_config(name, fit, false) FROM (`+unfitSQL+`) AS s`)
	if err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	return nil
}

func openPostgres(ctx context.Context, db *sql.DB) error {
	unfit, err := query(ctx, db, scanOne[string], `SELECT name || ' is ' || actual || ': set it to ' || fit FROM (`+unfitSQL+`) AS s`)
	if err != nil {
		return err
	}
	if len(unfit) > 0 {
		return errors.New(strings.Join(unfit, "; "))
	}
	err = transact(ctx, db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(x'6c756c6c'::integer, 0)`); err != nil {
			return err
		}
		return ensureSchema(ctx, tx, `SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'lull_format' AND pg_table_is_visible(oid))`, PostgresSchema())
	})
	if err != nil {
		return err
	}
	// An empty batch finds a replica, a missing grant or another driver before a command does.
	if err := appendPostgres(ctx, db, nil, nil); err != nil {
		return fmt.Errorf("appends need a primary server, the right to insert and pgx's driver: %w", err)
	}
	return nil
}

func byteaList(ids []string) any {
	list := make([][]byte, len(ids))
	for i, id := range ids {
		list[i] = []byte(id)
	}
	return list
}
