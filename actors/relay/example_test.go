package relay_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

type Deposited struct{ Amount int }

// printer stands in for a broker's producer.
type printer struct{}

func (printer) Publish(_ context.Context, m producer.Message) error {
	_, err := fmt.Printf("%s %s\n", m.Key, m.Value)
	return err
}

func Example() {
	ctx, root, topic := context.Background(), supervisor.New(supervisor.Config{}), printer{}
	store := memstore.New(root)
	accounts := aggregate.New(root, "account", store, aggregate.Behavior[int, int, Deposited]{
		Decide: func(_ aggregate.Meta, _, amount int) ([]Deposited, error) { return []Deposited{{amount}}, nil },
		Evolve: func(balance int, e Deposited) int { return balance + e.Amount },
		Events: []Deposited{{}},
	})
	relay.New(root, "events", store, topic, accounts.Name())
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}
	if _, err := accounts.Ask(ctx, "a", 5); err != nil {
		log.Fatal(err)
	}
	report, err := root.Stop(ctx) // publishes what has been stored
	fmt.Println(report.Outcome, err)
	// Output:
	// a {"Amount":5}
	// clean <nil>
}
