package actors_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor"
)

// counter is the state of one key. It needs no lock.
type counter struct{ total int }

func (c *counter) Receive(_ context.Context, amount int) (int, error) {
	if c.total+amount < 0 {
		return c.total, actors.Reject(errors.New("the total cannot go below zero"))
	}
	c.total += amount
	return c.total, nil
}

func Example() {
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{})
	counters := actors.New(root, "counter", func(string) *counter { return &counter{} }, actors.Config{})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	if err := counters.Tell(ctx, "apples", 2); err != nil {
		log.Fatal(err)
	}
	fmt.Println(counters.Ask(ctx, "apples", 3))
	fmt.Println(counters.Ask(ctx, "pears", -1))

	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// 5 <nil>
	// 0 the total cannot go below zero
	// clean <nil>
}
