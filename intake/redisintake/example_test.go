package redisintake_test

import (
	"context"
	"fmt"

	"github.com/alicebob/miniredis/v2"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/redisproducer"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	server, err := miniredis.Run() // stands in for Redis
	if err != nil {
		panic(err)
	}
	defer server.Close()
	addr, ctx, heard := "redis://"+server.Addr()+"?allow_volatile=true", context.Background(), make(chan string, 1)

	root := supervisor.New(supervisor.Config{})
	meters := actors.New(root, "meter", func(key string) actors.Func[float64, struct{}] {
		return func(_ context.Context, reading float64) (struct{}, error) {
			heard <- fmt.Sprint(key, " reads ", reading)
			return struct{}{}, nil
		}
	}, actors.Config{})

	streams := []string{"readings-0", "readings-1"}
	readings := redisproducer.New(root, redisproducer.Config{Addr: addr, Streams: streams})
	redisintake.New(root, redisintake.Config{Addr: addr, Streams: streams, Group: "meters"},
		intake.To(meters, intake.JSON[float64]))

	if err := root.Start(ctx); err != nil {
		panic(err)
	}
	if err := readings.Publish(ctx, producer.Message{Key: "boiler", Value: []byte("61.5")}); err != nil {
		panic(err)
	}
	fmt.Println(<-heard)

	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// boiler reads 61.5
	// clean <nil>
}
