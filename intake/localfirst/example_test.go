package localfirst_test

import (
	"context"
	"fmt"
	"log"

	"github.com/alicebob/miniredis/v2"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/localfirst"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/redisproducer"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	server, err := miniredis.Run() // stands in for Redis
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()
	ctx, addr, streams, heard := context.Background(), "redis://"+server.Addr()+"?allow_volatile=true", []string{"orders"}, make(chan string, 1)

	root := supervisor.New(supervisor.Config{})
	orders := actors.New(root, "order", func(id string) actors.Func[string, struct{}] {
		return func(_ context.Context, status string) (struct{}, error) {
			heard <- id + " is " + status
			return struct{}{}, nil
		}
	}, actors.Config{})
	bus := localfirst.New(root, "orders", intake.To(orders, intake.JSON[string]), localfirst.Config{
		Producer: redisproducer.New(root, redisproducer.Config{Addr: addr, Streams: streams}),
		Intake: func(route intake.Route) *intake.Intake {
			return redisintake.New(root, redisintake.Config{Addr: addr, Streams: streams, Group: "shop"}, route)
		},
	})
	if err := root.Start(ctx); err != nil {
		log.Panic(err)
	}

	for _, status := range []string{`"placed"`, `"paid"`} {
		if err := bus.Publish(ctx, producer.Message{Key: "order-7", Value: []byte(status)}); err != nil {
			log.Panic(err)
		}
		fmt.Println(<-heard)
	}
	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// order-7 is placed
	// order-7 is paid
	// clean <nil>
}
