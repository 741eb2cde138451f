package searchstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/searchstore"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	ctx, root := context.Background(), supervisor.New(supervisor.Config{})
	store := searchstore.Open(root, "http://127.0.0.1:9200/events")
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	records, err := store.Load(ctx, eventstore.Stream{Kind: "account", Key: "alice"}, 0, 100)
	fmt.Println(len(records), err)
	fmt.Println(root.Stop(ctx))
}
