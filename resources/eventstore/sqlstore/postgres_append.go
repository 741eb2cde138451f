package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
)

// appendPostgres takes one round trip, so the server never holds the log's lock while it waits for
// this process.
func appendPostgres(ctx context.Context, db *sql.DB, batch []eventstore.Append, results []error) (err error) {
	if lone(batch) {
		err = callAppendOne(ctx, db, batch[0], &results[0])
	} else {
		err = callAppend(ctx, db, batch, results)
	}
	if rolledBack(err) {
		return fmt.Errorf("%w: %w", resources.ErrNotWritten, err)
	}
	return err
}

func callAppendOne(ctx context.Context, db *sql.DB, a eventstore.Append, result *error) error {
	r := a.Records[0]
	// Counting rows, unlike reading them, costs no goroutine.
	selected, err := db.ExecContext(ctx, `SELECT WHERE lull_append_one($1, $2, $3, $4, $5)`,
		[]byte(a.Stream.Kind), []byte(a.Stream.Key), r.Seq, []byte(r.RequestID), blob(r.Body))
	if err != nil {
		return err
	}
	stored, err := selected.RowsAffected()
	if err == nil && stored == 0 {
		*result = eventstore.ErrConflict
	}
	return err
}

func callAppend(ctx context.Context, db *sql.DB, batch []eventstore.Append, results []error) error {
	var (
		appends                         []int32
		firsts                          []bool
		seqs                            []int64
		kinds, keys, requestIDs, bodies [][]byte
	)
	for i, a := range batch {
		kind, key := []byte(a.Stream.Kind), []byte(a.Stream.Key)
		for j, r := range a.Records {
			appends, firsts, seqs = append(appends, int32(i)), append(firsts, j == 0), append(seqs, r.Seq)
			kinds, keys = append(kinds, kind), append(keys, key)
			requestIDs, bodies = append(requestIDs, []byte(r.RequestID)), append(bodies, blob(r.Body))
		}
	}
	refused, err := query(ctx, db, scanOne[int], `SELECT lull_append($1, $2, $3, $4, $5, $6, $7)`,
		appends, firsts, kinds, keys, seqs, requestIDs, bodies)
	for _, i := range refused {
		results[i] = eventstore.ErrConflict
	}
	return err
}

// rolledBack reports whether a statement certainly had no effect. A fatal error can follow a
// commit, and so can a pooler's report of a broken connection (class 08).
func rolledBack(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.SeverityUnlocalized == "ERROR" && !strings.HasPrefix(e.Code, "08")
}
