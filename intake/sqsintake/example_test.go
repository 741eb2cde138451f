package sqsintake_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/sqsintake"
	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/producer/sqsproducer"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

type Order struct{ Item string }

func newCustomer(key string) actors.Func[Order, struct{}] {
	return func(_ context.Context, order Order) (struct{}, error) {
		fmt.Println(key, "orders", order.Item)
		return struct{}{}, nil
	}
}

func Example() {
	ctx, stop := shutdown.OnSignal(context.Background())
	defer stop()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Print(err)
		return
	}

	root := supervisor.New(supervisor.Config{})
	client := sqs.NewFromConfig(awsclient.Own(root, cfg))
	failed := sqsproducer.New(root, sqsproducer.Config{Client: client, Queue: "orders-failed.fifo"})
	customers := actors.New(root, "customer", newCustomer, actors.Config{DeadLetters: failed.DeadLetters()})
	sqsintake.New(root, sqsintake.Config{Client: client, Queue: "orders.fifo"}, intake.To(customers, intake.JSON[Order]))
	fmt.Println(root.Run(ctx))
}
