package aggregate_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	type Stock struct{ OnHand int }
	type Move struct{ By int }
	type Moved struct{ By int }
	errShort := errors.New("not enough stock")

	root := supervisor.New(supervisor.Config{})
	stock := aggregate.New(root, "stock", memstore.New(root), aggregate.Behavior[Stock, Move, Moved]{
		Decide: func(_ aggregate.Meta, s Stock, m Move) ([]Moved, error) {
			if s.OnHand+m.By < 0 {
				return nil, errShort
			}
			return []Moved{Moved(m)}, nil
		},
		Evolve: func(s Stock, e Moved) Stock { return Stock{s.OnHand + e.By} },
		Events: []Moved{{}},
	})
	ctx := context.Background()
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	for range 2 { // the repeat gets the first outcome
		result, err := stock.Ask(ctx, "bolts", Move{By: 5}, aggregate.RequestID("delivery-1"))
		fmt.Println(result.Version, result.State.OnHand, err)
	}
	_, err := stock.Ask(ctx, "bolts", Move{By: -6})
	fmt.Println(errors.Is(err, errShort))

	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// 1 5 <nil>
	// 1 5 <nil>
	// true
	// clean <nil>
}
