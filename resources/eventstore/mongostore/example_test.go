package mongostore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lull-go/lull/resources/eventstore/mongostore"
	"github.com/lull-go/lull/supervisor"
)

// The store goes to aggregate.New, or to a subscription. This prints the start of its log.
func ExampleOpen() {
	root := supervisor.New(supervisor.Config{})
	store := mongostore.Open(root, "mongodb://127.0.0.1:27017/shop")

	ctx := context.Background()
	if err := root.Start(ctx); err != nil {
		log.Panic(err)
	}
	entries, err := store.ReadLog(ctx, "", 10)
	for _, e := range entries {
		fmt.Println(e.Stream.Kind, e.Stream.Key, e.Seq)
	}
	_, stopErr := root.Stop(ctx)
	fmt.Println(err, stopErr)
}

// Mistakes come back from the root's Start.
func ExampleNew() {
	root := supervisor.New(supervisor.Config{})
	mongostore.New(root, nil, "shop")
	fmt.Println(root.Start(context.Background()))
	// Output:
	// invalid configuration:
	// resources: mongodb store: the client is nil
}
