package membus_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/membus"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{})
	orders := actors.New(root, "order", func(id string) actors.Func[string, struct{}] {
		return func(_ context.Context, status string) (struct{}, error) {
			fmt.Println(id, "is", status)
			return struct{}{}, nil
		}
	}, actors.Config{})
	bus := membus.New(root, "orders", intake.To(orders, intake.JSON[string]), membus.Config{})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	if err := bus.Publish(ctx, producer.Message{Key: "order-7", Value: []byte(`"paid"`)}); err != nil {
		log.Fatal(err)
	}
	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// order-7 is paid
	// clean <nil>
}
