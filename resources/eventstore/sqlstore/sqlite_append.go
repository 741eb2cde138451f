package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
)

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
	// These statements never wait for a lock, and watching ctx would cost each a goroutine.
	unwatched := context.WithoutCancel(ctx)
	if lone(batch) { // one statement is its own transaction
		stored, err := patiently(ctx, func() (int, error) { return insertRecords(unwatched, insert, batch[0]) })
		if err == nil && stored == 0 {
			results[0] = eventstore.ErrConflict
		}
		return err
	}
	return transact(ctx, s.db, func(tx *sql.Tx) error {
		insert := tx.StmtContext(unwatched, insert)
		for i, a := range batch {
			stored, err := insertRecords(unwatched, insert, a)
			if err == nil && stored < len(a.Records) {
				results[i] = eventstore.ErrConflict
				if stored > 0 {
					_, err = tx.ExecContext(unwatched, `DELETE FROM lull_records WHERE kind = ? AND key = ? AND seq >= ?`,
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
