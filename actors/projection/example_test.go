package projection_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

type Deposited struct{ Amount int }

var account = aggregate.Behavior[int, int, Deposited]{
	Decide: func(_ aggregate.Meta, _, amount int) ([]Deposited, error) { return []Deposited{{amount}}, nil },
	Evolve: func(balance int, e Deposited) int { return balance + e.Amount },
	Events: []Deposited{{}},
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx, root := context.Background(), supervisor.New(supervisor.Config{})
	store := memstore.New(root)
	accounts := aggregate.New(root, "account", store, account)
	total := projection.NewMemory(root, "total", store,
		projection.On(accounts, func(_ context.Context, total *int, e aggregate.Recorded[Deposited]) error {
			*total += e.Event.Amount
			return nil
		}))
	must(root.Start(ctx))

	for _, key := range []string{"a", "b"} {
		_, err := accounts.Ask(ctx, key, 5)
		must(err)
	}
	must(total.Read(ctx, func(total int) { fmt.Println(total) }))
	_, err := root.Stop(ctx)
	must(err)
	// Output: 10
}

func ExampleNewSQL() {
	dir, err := os.MkdirTemp("", "example")
	must(err)
	defer func() { must(os.RemoveAll(dir)) }()

	ctx, root := context.Background(), supervisor.New(supervisor.Config{})
	store := sqlstore.OpenSQLite(root, filepath.Join(dir, "bank.db"))
	accounts := aggregate.New(root, "account", store, account)
	deposits := projection.NewSQL(root, "deposits", store,
		func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `DROP TABLE IF EXISTS deposits; CREATE TABLE deposits (account TEXT, amount INTEGER)`)
			return err
		},
		projection.On(accounts, func(ctx context.Context, tx *sql.Tx, e aggregate.Recorded[Deposited]) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO deposits VALUES ($1, $2)`, e.Key, e.Event.Amount)
			return err
		}))
	must(root.Start(ctx))

	_, err = accounts.Ask(ctx, "a", 5)
	must(err)
	must(deposits.Wait(ctx))
	var largest int
	must(store.DB().QueryRowContext(ctx, `SELECT max(amount) FROM deposits`).Scan(&largest))
	fmt.Println(largest)
	_, err = root.Stop(ctx)
	must(err)
	// Output: 5
}
