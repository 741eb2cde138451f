package producer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{})
	orders := producer.New(root, producer.Broker{Name: "orders"}, resources.WriterConfig[producer.Message]{
		Write: func(_ context.Context, batch []producer.Message, _ []error) error {
			for _, m := range batch {
				fmt.Printf("%s %s %s\n", m.ID, m.Key, m.Value)
			}
			return nil
		},
	})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	fmt.Println(orders.Publish(ctx, producer.Message{ID: "payment-1", Key: "order-7", Value: []byte("paid")}))
	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// payment-1 order-7 paid
	// <nil>
	// clean <nil>
}
