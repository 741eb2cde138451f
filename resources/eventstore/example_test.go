package eventstore_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
)

func ExampleNew() {
	ctx, root := context.Background(), supervisor.New(supervisor.Config{})
	store := eventstore.New(root, "mine", new(memstore.Database), eventstore.Limits{}) // any Driver
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	for _, id := range []string{"first", "rival"} {
		err := store.Append(ctx, eventstore.Append{
			Stream:  eventstore.Stream{Kind: "account", Key: "42"},
			Records: []eventstore.Record{{Seq: 1, RequestID: id, Body: []byte("{}")}},
		})
		fmt.Println(id, "conflicts:", errors.Is(err, eventstore.ErrConflict))
	}
	if _, err := root.Stop(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// first conflicts: false
	// rival conflicts: true
}
