package brokerbench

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

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// kafkaTopic is a topic that lasts for one workload or run.
type kafkaTopic struct {
	name      string
	brokers   []string
	fake      *kfake.Cluster // nil if the environment names a cluster
	transport *kafka.Transport
	admin     *kafka.Client
	writer    *kafka.Writer
}

func newKafkaTopic(ctx context.Context, partitions int) (_ *kafkaTopic, err error) {
	k := &kafkaTopic{name: "lull-bench-" + rand.Text(), transport: &kafka.Transport{}}
	if given := os.Getenv("LULL_TEST_KAFKA"); given != "" {
		k.brokers = strings.Split(given, ",")
	} else if k.fake, err = kfake.NewCluster(kfake.NumBrokers(1)); err == nil {
		k.brokers = k.fake.ListenAddrs()
	} else {
		return nil, err
	}
	k.admin = &kafka.Client{Addr: kafka.TCP(k.brokers...), Transport: k.transport, Timeout: tallyPatience}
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
		return nil, errors.Join(fmt.Errorf("create a topic at %v: %w", k.admin.Addr, err), k.close())
	}
	return k, nil
}

func (k *kafkaTopic) as(group string) brokerTopic {
	return brokerTopic{publish: k.publish, close: k.close, attach: func(root *supervisor.Root, route intake.Route) {
		kafkaintake.New(root, kafkaintake.Config{Brokers: k.brokers, Topics: []string{k.name}, Group: k.group(group)}, route)
	}}
}

func (k *kafkaTopic) group(name string) string { return k.name + "-" + name }

func (k *kafkaTopic) publish(ctx context.Context, messages []producer.Message) error {
	records := make([]kafka.Message, len(messages))
	for i, m := range messages {
		records[i] = kafka.Message{Key: []byte(m.Key), Value: m.Value}
	}
	return k.writer.WriteMessages(ctx, records...)
}

// awaitCommit returns when a group has committed an offset of the first partition.
func (k *kafkaTopic) awaitCommit(ctx context.Context, group string, offset int) error {
	ctx, cancel := context.WithTimeout(ctx, tallyPatience)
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

func (k *kafkaTopic) close() error {
	_, err := k.admin.DeleteTopics(context.Background(), &kafka.DeleteTopicsRequest{Topics: []string{k.name}})
	err = errors.Join(err, k.writer.Close())
	if k.transport.CloseIdleConnections(); k.fake != nil {
		k.fake.Close()
	}
	return err
}
