package memstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
)

// A Database outlives its runtimes, so a test can restart a service on the same data.
func ExampleDatabase() {
	ctx, database := context.Background(), new(memstore.Database)
	for range 2 {
		root := supervisor.New(supervisor.Config{})
		store := database.Open(root)
		if err := root.Start(ctx); err != nil {
			log.Fatal(err)
		}
		fmt.Println(store.Append(ctx, eventstore.Append{
			Stream:  eventstore.Stream{Kind: "account", Key: "42"},
			Records: []eventstore.Record{{Seq: 1, RequestID: "opening", Body: []byte("{}")}},
		}))
		if _, err := root.Stop(ctx); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// <nil>
	// the stream has changed, or has the request already
}
