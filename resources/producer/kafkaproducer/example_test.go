package kafkaproducer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "receipts")) // stands in for Kafka
	defer cluster.Close()
	brokers, ctx := cluster.ListenAddrs(), context.Background()

	root := supervisor.New(supervisor.Config{})
	receipts := kafkaproducer.New(root, kafkaproducer.Config{Brokers: brokers, Topic: "receipts"})
	if err := root.Start(ctx); err != nil {
		log.Panic(err)
	}

	err := receipts.Publish(ctx, producer.Message{Key: "order-7", Value: []byte("paid"), ID: "order-7/paid"})
	fmt.Println("stored", cluster.PartitionInfo("receipts", 0).HighWatermark, err)

	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// stored 1 <nil>
	// clean <nil>
}
