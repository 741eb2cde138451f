package sqlstore

import (
	"context"
	_ "embed" // for the schema
	"errors"
	"fmt"
	"strings"

	"github.com/lull-go/lull/resources/eventstore"
)

// format is the version that tables.sql stores in lull_format.
const format = 1

//go:embed tables.sql
var tables string

//go:embed postgres.sql
var postgresFunctions string

// SQLiteSchema returns the statements that [OpenSQLite] runs on first use.
func SQLiteSchema() string {
	return strings.NewReplacer("{serial}", "integer PRIMARY KEY AUTOINCREMENT", "{bytes}", "blob").Replace(tables)
}

// PostgresSchema returns the statements that [OpenPostgres] and [NewPostgres] run on first use. For
// a service that may not create tables, run them once beforehand, in one transaction.
func PostgresSchema() string {
	return strings.NewReplacer("{serial}", "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "{bytes}", "bytea").Replace(tables) + postgresFunctions
}

// ensureSchema creates the schema unless existsSQL selects true, and checks its format. The
// caller's transaction keeps other processes from doing the same.
func ensureSchema(ctx context.Context, tx querier, existsSQL, schema string) error {
	exists, err := first(query(ctx, tx, scanOne[bool], existsSQL))
	if err != nil {
		return err
	}
	if !exists {
		if _, err := tx.ExecContext(ctx, schema); err != nil {
			return fmt.Errorf("create the tables (`lull schema` prints them): %w", err)
		}
	}
	version, err := first(query(ctx, tx, scanOne[int], `SELECT version FROM lull_format ORDER BY version DESC`))
	switch {
	case err != nil:
		return fmt.Errorf("read the format version: %w", err)
	case version > format:
		return fmt.Errorf("the tables have format %d: %w", version, eventstore.ErrFormat)
	case version < 1:
		return errors.New("lull_format holds no version: the schema is incomplete")
	}
	return nil
}
