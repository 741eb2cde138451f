package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// querier is a database or a transaction.
type querier interface {
	ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error)
}

// query returns every row. It reads to the end, which is where a statement that writes commits.
func query[T any](ctx context.Context, q querier, scan func(*sql.Rows, *T) error, text string, args ...any) (all []T, err error) {
	rows, err := q.QueryContext(ctx, text, args...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		all = append(all, *new(T))
		if err := scan(rows, &all[len(all)-1]); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

func scanOne[T any](rows *sql.Rows, value *T) error { return rows.Scan(value) }

// first returns the first row, or the zero value.
func first[T any](rows []T, err error) (row T, _ error) {
	if err == nil && len(rows) > 0 {
		row = rows[0]
	}
	return row, err
}

// sized bounds a pool, and has it keep its connections and so their prepared statements.
func sized(db *sql.DB, connections int) *sql.DB {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

func transact(ctx context.Context, db *sql.DB, fn func(*sql.Tx) error) error {
	tx, err := patiently(ctx, func() (*sql.Tx, error) { return db.BeginTx(ctx, nil) })
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it follows a commit, or an error that says more
	if err = fn(tx); err == nil {
		err = tx.Commit()
	}
	return explainIO(err)
}

// blob keeps an empty value from being stored as NULL.
func blob(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

// prepared is a SQLite database that compiles each text once. Closing the database frees the statements.
type prepared struct {
	db         *sql.DB
	statements sync.Map // from text to *sql.Stmt
}

func (p *prepared) statement(ctx context.Context, text string) (*sql.Stmt, error) {
	if known, ok := p.statements.Load(text); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := patiently(ctx, func() (*sql.Stmt, error) { return p.db.PrepareContext(ctx, text) })
	if err != nil {
		return nil, err
	}
	if known, raced := p.statements.LoadOrStore(text, statement); raced {
		return known.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

func (p *prepared) ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error) {
	statement, err := p.statement(ctx, text)
	if err != nil {
		return nil, err
	}
	return patiently(ctx, func() (sql.Result, error) { return statement.ExecContext(ctx, args...) })
}

func (p *prepared) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	statement, err := p.statement(ctx, text)
	if err != nil {
		return nil, err
	}
	return patiently(ctx, func() (*sql.Rows, error) { return statement.QueryContext(ctx, args...) })
}
