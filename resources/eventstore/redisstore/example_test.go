package redisstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/alicebob/miniredis/v2"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources/eventstore/redisstore"
	"github.com/lull-go/lull/supervisor"
)

type Added struct{ Amount int }

func ExampleOpen() {
	server, err := miniredis.Run() // stands in for Redis, and keeps nothing
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()
	url := "redis://" + server.Addr() + "?allow_volatile=true"

	root := supervisor.New(supervisor.Config{})
	store := redisstore.Open(root, url)
	visits := aggregate.New(root, "visits", store, aggregate.Behavior[int, int, Added]{
		Decide: func(_ aggregate.Meta, _, amount int) ([]Added, error) { return []Added{{amount}}, nil },
		Evolve: func(total int, e Added) int { return total + e.Amount },
		Events: []Added{{}},
	})

	ctx := context.Background()
	if err := root.Start(ctx); err != nil {
		log.Panic(err)
	}
	result, err := visits.Ask(ctx, "home", 5)
	fmt.Println(result.State, err)
	if _, err := root.Stop(ctx); err != nil {
		log.Panic(err)
	}
	// Output: 5 <nil>
}
