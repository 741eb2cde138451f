// kafka.go reads commands from one topic, and writes events to another.

package main

import (
	"os"

	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/supervisor"
)

func joinKafka(root *supervisor.Root, store eventstore.LogStore, items *Items) {
	brokers := os.Args[1:]

	events := kafkaproducer.New(root, kafkaproducer.Config{Brokers: brokers, Topic: "moved"})
	relay.New(root, "moved", store, events, items.Name())

	kafkaintake.New(root, kafkaintake.Config{Brokers: brokers, Topics: []string{"moves"}, Group: "stock"},
		intake.To(items, intake.JSON[Move]))
}
