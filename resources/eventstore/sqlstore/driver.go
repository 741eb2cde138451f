package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lull-go/lull/resources/eventstore"
)

// driver is an [eventstore.LogDriver]. Its SQL suits both databases, but for that in its dialect.
type driver struct {
	dialect
	name string
	// db is for users, and txDB for their projections' transactions.
	db, txDB      *sql.DB
	reads, writes querier
}

// dialect is what differs between the databases.
type dialect struct {
	append func(ctx context.Context, batch []eventstore.Append, results []error) error
	// findSQL selects the records of stream $1, $2 that have a request id in $3, made by list.
	findSQL string
	list    func(ids []string) any
	// nowSQL is the database's clock, in Unix milliseconds.
	nowSQL string
	// enterSQL opens a projection's transaction. It selects a row if subscription $1 has owner $2.
	enterSQL string
}

func (d *driver) Append(ctx context.Context, batch []eventstore.Append, results []error) error {
	return d.append(ctx, batch, results)
}

// lone reports whether a batch is one record, as it is for a caller who has the store to itself.
func lone(batch []eventstore.Append) bool { return len(batch) == 1 && len(batch[0].Records) == 1 }

func scanRecord(rows *sql.Rows, r *eventstore.Record) error {
	return rows.Scan(&r.Seq, &r.RequestID, &r.Body)
}

func (d *driver) Load(ctx context.Context, s eventstore.Stream, after int64, limit int) ([]eventstore.Record, error) {
	// Numbers have no gaps, so a range is a page, and no query plan can read more than that.
	last := after + min(int64(limit), math.MaxInt64-after)
	return query(ctx, d.reads, scanRecord,
		`SELECT seq, request_id, body FROM lull_records WHERE kind = $1 AND key = $2 AND seq > $3 AND seq <= $4 ORDER BY seq`,
		[]byte(s.Kind), []byte(s.Key), after, last)
}

func (d *driver) Find(ctx context.Context, s eventstore.Stream, requestIDs []string) ([]eventstore.Record, error) {
	return query(ctx, d.reads, scanRecord, d.findSQL, []byte(s.Kind), []byte(s.Key), d.list(requestIDs))
}

func (d *driver) SaveSnapshots(ctx context.Context, snapshots []eventstore.Snapshot) error {
	// Two processes that lock rows in one order cannot deadlock.
	sorted := slices.SortedFunc(slices.Values(snapshots), func(a, b eventstore.Snapshot) int {
		return cmp.Or(cmp.Compare(a.Stream.Kind, b.Stream.Kind), cmp.Compare(a.Stream.Key, b.Stream.Key))
	})
	var args []any
	for _, s := range sorted {
		args = append(args, []byte(s.Stream.Kind), []byte(s.Stream.Key), s.Seq, blob(s.Body))
	}
	_, err := d.writes.ExecContext(ctx, `INSERT INTO lull_snapshots (kind, key, seq, body) VALUES `+placeholders(len(sorted), 4)+`
		ON CONFLICT (kind, key) DO UPDATE SET seq = excluded.seq, body = excluded.body WHERE excluded.seq >= lull_snapshots.seq`, args...)
	return err
}

func (d *driver) LoadSnapshot(ctx context.Context, stream eventstore.Stream) (eventstore.Snapshot, error) {
	scan := func(rows *sql.Rows, s *eventstore.Snapshot) error {
		s.Stream = stream
		return rows.Scan(&s.Seq, &s.Body)
	}
	return first(query(ctx, d.reads, scan, `SELECT seq, body FROM lull_snapshots WHERE kind = $1 AND key = $2`,
		[]byte(stream.Kind), []byte(stream.Key)))
}

// placeholders returns "($1, $2), ($3, $4)" for two rows of two columns.
func placeholders(rows, columns int) string {
	var text strings.Builder
	for i := range rows * columns {
		switch {
		case i == 0:
			text.WriteString("($")
		case i%columns == 0:
			text.WriteString("), ($")
		default:
			text.WriteString(", $")
		}
		text.WriteString(strconv.Itoa(i + 1))
	}
	return text.String() + ")"
}
