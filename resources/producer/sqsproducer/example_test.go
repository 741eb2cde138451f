package sqsproducer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/sqsproducer"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	root := supervisor.New(supervisor.Config{})
	client := sqs.NewFromConfig(awsclient.Own(root, cfg))
	orders := sqsproducer.New(root, sqsproducer.Config{Client: client, Queue: "orders.fifo"})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	err = orders.Publish(ctx, producer.Message{Key: "alice", Value: []byte(`{"Item": "tea"}`), ID: "order-17"})
	fmt.Println(err)
	fmt.Println(root.Stop(ctx))
}
