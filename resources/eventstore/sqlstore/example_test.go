package sqlstore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

type Added struct{ Amount int }

var counting = aggregate.Behavior[int, int, Added]{
	Decide: func(_ aggregate.Meta, _, amount int) ([]Added, error) { return []Added{{amount}}, nil },
	Evolve: func(total int, e Added) int { return total + e.Amount },
	Events: []Added{{}},
}

func ExampleOpenSQLite() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder

	for range 2 { // the second run finds the first one's events
		root := supervisor.New(supervisor.Config{})
		store := sqlstore.OpenSQLite(root, filepath.Join(dir, "events.db"))
		counters := aggregate.New(root, "counter", store, counting)

		ctx := context.Background()
		if err := root.Start(ctx); err != nil {
			log.Panic(err)
		}
		result, err := counters.Ask(ctx, "visits", 5)
		fmt.Println(result.State, err)
		if _, err := root.Stop(ctx); err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// 5 <nil>
	// 10 <nil>
}

func ExampleOpenPostgres() {
	root := supervisor.New(supervisor.Config{})
	store := sqlstore.OpenPostgres(root, os.Getenv("DATABASE_URL"))
	aggregate.New(root, "counter", store, counting)

	ctx, stop := shutdown.OnSignal(context.Background())
	defer stop()
	fmt.Println(root.Run(ctx))
}
