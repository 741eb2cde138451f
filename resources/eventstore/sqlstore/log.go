package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"time"

	"github.com/lull-go/lull/resources/eventstore"
)

// position is a row's number, padded to the width of the largest. Both databases number rows while
// they hold a lock that they keep until the commit, so the log's order is that of the commits.
func position(row int64) eventstore.Position { return eventstore.Position(fmt.Sprintf("%019d", row)) }

func (d *driver) ReadLog(ctx context.Context, after eventstore.Position, limit int) ([]eventstore.Entry, error) {
	from, err := strconv.ParseUint(cmp.Or(string(after), "0"), 10, 63)
	if err != nil {
		return nil, fmt.Errorf("%q is not a position in this log", after)
	}
	var row int64
	scan := func(rows *sql.Rows, e *eventstore.Entry) error {
		err := rows.Scan(&row, &e.Stream.Kind, &e.Stream.Key, &e.Seq, &e.RequestID, &e.Body)
		e.Position = position(row)
		return err
	}
	return query(ctx, d.reads, scan,
		`SELECT position, kind, key, seq, request_id, body FROM lull_records WHERE position > $1 ORDER BY position LIMIT $2`, int64(from), limit)
}

func (d *driver) Head(ctx context.Context) (eventstore.Position, error) {
	rows, err := query(ctx, d.reads, scanOne[int64], `SELECT position FROM lull_records ORDER BY position DESC LIMIT 1`)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return position(rows[0]), nil
}

// fenced returns the row of a statement that yields none unless its owner holds the claim.
func fenced[T any](rows []T, err error) (T, error) {
	if err == nil && len(rows) == 0 {
		err = eventstore.ErrClaimed
	}
	return first(rows, err)
}

func (d *driver) Claim(ctx context.Context, name, owner string, term time.Duration) (eventstore.Position, error) {
	return fenced(query(ctx, d.writes, scanOne[eventstore.Position], `
		INSERT INTO lull_subscriptions AS s (name, owner, until_ms, checkpoint) VALUES ($1, $2, `+d.nowSQL+` + $3, '')
		ON CONFLICT (name) DO UPDATE SET owner = excluded.owner, until_ms = `+d.nowSQL+` + $3
		WHERE s.owner = excluded.owner OR s.until_ms <= `+d.nowSQL+`
		RETURNING checkpoint`, name, owner, term.Milliseconds()))
}

func (d *driver) SaveCheckpoint(ctx context.Context, name, owner string, at eventstore.Position) error {
	return saveCheckpoint(ctx, d.writes, name, owner, at)
}

func saveCheckpoint(ctx context.Context, q querier, name, owner string, at eventstore.Position) error {
	_, err := fenced(query(ctx, q, scanOne[int],
		`UPDATE lull_subscriptions SET checkpoint = $1 WHERE name = $2 AND owner = $3 RETURNING 1`, string(at), name, owner))
	return err
}

func (d *driver) Checkpoint(ctx context.Context, name string) (eventstore.Position, error) {
	return first(query(ctx, d.reads, scanOne[eventstore.Position], `SELECT checkpoint FROM lull_subscriptions WHERE name = $1`, name))
}

func (d *driver) Rewind(ctx context.Context, name string) error {
	_, err := d.writes.ExecContext(ctx, `UPDATE lull_subscriptions SET checkpoint = '', owner = NULL WHERE name = $1`, name)
	return err
}

func (d *driver) SetTimer(ctx context.Context, name string, t eventstore.Timer) error {
	_, err := d.writes.ExecContext(ctx, `INSERT INTO lull_timers (name, id, due_ms, body) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name, id) DO UPDATE SET due_ms = excluded.due_ms, body = excluded.body`, name, t.ID, t.Due.UnixMilli(), blob(t.Body))
	return err
}

func (d *driver) DeleteTimer(ctx context.Context, name, id string) error {
	_, err := d.writes.ExecContext(ctx, `DELETE FROM lull_timers WHERE name = $1 AND id = $2`, name, id)
	return err
}

func (d *driver) Timers(ctx context.Context, name string, limit int) ([]eventstore.Timer, error) {
	scan := func(rows *sql.Rows, t *eventstore.Timer) error {
		var due int64
		err := rows.Scan(&t.ID, &due, &t.Body)
		t.Due = time.UnixMilli(due).UTC()
		return err
	}
	return query(ctx, d.reads, scan, `SELECT id, due_ms, body FROM lull_timers WHERE name = $1 ORDER BY due_ms LIMIT $2`, name, limit)
}
