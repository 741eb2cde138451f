package databases_test

import (
	"context"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/lull-go/lull/resources/databases"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{})
	registry := databases.New(root, databases.Source{Driver: "sqlite", DSN: ":memory:"})
	reports := registry.Add("reports", databases.Source{Driver: "sqlite", DSN: ":memory:"})
	reports.SetMaxOpenConns(4)
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	fmt.Println(registry.Default().PingContext(ctx))
	if _, err := root.Stop(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reports.PingContext(ctx))
	// Output:
	// <nil>
	// sql: database is closed
}
