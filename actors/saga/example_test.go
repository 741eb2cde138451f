package saga_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
)

// A saga whose inputs and events are both the steps of a booking.
func Example() {
	type Step string
	root := supervisor.New(supervisor.Config{})
	bookings := saga.New(root, "booking", memstore.New(root), saga.Behavior[Step, Step, Step]{
		Behavior: aggregate.Behavior[Step, Step, Step]{
			Decide: func(_ aggregate.Meta, now, next Step) ([]Step, error) {
				if now == "paid" || now == "lapsed" {
					return nil, nil // too late
				}
				return []Step{next}, nil
			},
			Evolve: func(_, next Step) Step { return next },
			Events: []Step{""},
		},
		React: func(r *saga.Reaction[Step], e aggregate.Recorded[Step]) {
			if e.Event != "held" {
				r.Cancel("hold")
				return
			}
			r.After("hold", 15*time.Minute, "lapsed")
			r.CallWithin("charge", 10*time.Minute,
				func(context.Context, string) (Step, error) {
					fmt.Println("charged for", e.Key)
					return "paid", nil
				},
				func(string, error) Step { return "lapsed" })
		},
	})
	ctx := context.Background()
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}
	if _, err := bookings.Ask(ctx, "seat-12", "held"); err != nil {
		log.Fatal(err)
	}

	report, err := root.Stop(ctx) // lets the booking finish, and does not wait for its timer
	fmt.Println(report.Outcome, err)
	// Output:
	// charged for seat-12
	// clean <nil>
}
