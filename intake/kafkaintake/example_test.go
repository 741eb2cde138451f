package kafkaintake_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	cluster := kfake.MustCluster(kfake.SeedTopics(4, "readings", "readings-dead")) // stands in for Kafka
	defer cluster.Close()
	brokers, ctx, seen := cluster.ListenAddrs(), context.Background(), make(chan string, 1)
	newMeter := func(key string) actors.Func[float64, struct{}] {
		return func(_ context.Context, reading float64) (struct{}, error) {
			seen <- fmt.Sprint(key, " reads ", reading)
			return struct{}{}, nil
		}
	}

	root := supervisor.New(supervisor.Config{})
	dead := kafkaproducer.New(root, kafkaproducer.Config{Brokers: brokers, Topic: "readings-dead"})
	meters := actors.New(root, "meter", newMeter, actors.Config{DeadLetters: dead.DeadLetters()})
	kafkaintake.New(root, kafkaintake.Config{Brokers: brokers, Topics: []string{"readings"}, Group: "meters"},
		intake.To(meters, intake.JSON[float64]))
	readings := kafkaproducer.New(root, kafkaproducer.Config{Brokers: brokers, Topic: "readings"})
	if err := root.Start(ctx); err != nil {
		log.Panic(err)
	}
	if err := readings.Publish(ctx, producer.Message{Key: "boiler", Value: []byte("61.5")}); err != nil {
		log.Panic(err)
	}

	fmt.Println(<-seen)
	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// boiler reads 61.5
	// clean <nil>
}
