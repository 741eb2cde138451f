package redisproducer_test

import (
	"context"
	"fmt"

	"github.com/alicebob/miniredis/v2"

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
	ctx := context.Background()

	root := supervisor.New(supervisor.Config{})
	readings := redisproducer.New(root, redisproducer.Config{Addr: server.Addr(), Streams: []string{"readings"}, AllowVolatile: true})
	if err := root.Start(ctx); err != nil {
		panic(err)
	}
	if err := readings.Publish(ctx, producer.Message{Key: "boiler", Value: []byte("61.5"), ID: "r-1"}); err != nil {
		panic(err)
	}
	if _, err := root.Stop(ctx); err != nil {
		panic(err)
	}

	entries, err := server.Stream("readings")
	fmt.Println(entries[0].Values, err)
	// Output: [key boiler value 61.5 message-id r-1] <nil>
}
