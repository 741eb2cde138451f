// Package kafkatopic gives a workload a Kafka topic, and the bare readers that are lull's peers on it.
package kafkatopic

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lull-go/lull/bench/internal/tally"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// Topic is a topic that lasts for one workload or run.
type Topic struct {
	name      string
	brokers   []string
	fake      *kfake.Cluster // nil if the environment names a cluster
	transport *kafka.Transport
	admin     *kafka.Client
	writer    *kafka.Writer
}

// New makes a topic on the brokers in $LULL_TEST_KAFKA, or else on one within the process.
func New(ctx context.Context, partitions int) (_ *Topic, err error) {
	k := &Topic{name: "lull-bench-" + rand.Text(), transport: &kafka.Transport{}}
	if given := os.Getenv("LULL_TEST_KAFKA"); given != "" {
		k.brokers = strings.Split(given, ",")
	} else if k.fake, err = kfake.NewCluster(kfake.NumBrokers(1)); err == nil {
		k.brokers = k.fake.ListenAddrs()
	} else {
		return nil, err
	}
	k.admin = &kafka.Client{Addr: kafka.TCP(k.brokers...), Transport: k.transport, Timeout: tally.Patience}
	k.writer = &kafka.Writer{
		Addr: k.admin.Addr, Transport: k.transport, Topic: k.name, Balancer: kafka.Murmur2Balancer{},
		RequiredAcks: kafka.RequireAll, BatchSize: 1000, BatchTimeout: time.Millisecond,
	}
	created, err := k.admin.CreateTopics(ctx, &kafka.CreateTopicsRequest{
		Topics: []kafka.TopicConfig{{Topic: k.name, NumPartitions: partitions, ReplicationFactor: -1}},
	})
	if err == nil {
		err = created.Errors[k.name]
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("create a topic at %v: %w", k.admin.Addr, err), k.Close())
	}
	return k, nil
}

// Attach registers an intake, with its default settings, that reads the topic as a group.
func (k *Topic) Attach(root *supervisor.Root, group string, route intake.Route) {
	kafkaintake.New(root, kafkaintake.Config{Brokers: k.brokers, Topics: []string{k.name}, Group: k.group(group)}, route)
}

func (k *Topic) group(name string) string { return k.name + "-" + name }

// Publish returns once the broker has the messages, with each key's in order.
func (k *Topic) Publish(ctx context.Context, messages []producer.Message) error {
	records := make([]kafka.Message, len(messages))
	for i, m := range messages {
		records[i] = kafka.Message{Key: []byte(m.Key), Value: m.Value}
		if m.ID != "" {
			records[i].Headers = []kafka.Header{{Key: producer.IDHeader, Value: []byte(m.ID)}}
		}
	}
	return k.writer.WriteMessages(ctx, records...)
}

// AwaitCommit returns when a group has committed an offset of the first partition.
func (k *Topic) AwaitCommit(ctx context.Context, group string, offset int) error {
	ctx, cancel := context.WithTimeout(ctx, tally.Patience)
	defer cancel()
	for ; ; time.Sleep(time.Millisecond) {
		stored, err := k.admin.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: k.group(group), Topics: map[string][]int{k.name: {0}}})
		if err != nil {
			return fmt.Errorf("wait for the last commit: %w", err)
		}
		if partitions := stored.Topics[k.name]; len(partitions) > 0 && partitions[0].CommittedOffset >= int64(offset) {
			return nil
		}
	}
}

// Close deletes the topic.
func (k *Topic) Close() error {
	_, err := k.admin.DeleteTopics(context.Background(), &kafka.DeleteTopicsRequest{Topics: []string{k.name}})
	err = errors.Join(err, k.writer.Close())
	if k.transport.CloseIdleConnections(); k.fake != nil {
		k.fake.Close()
	}
	return err
}
