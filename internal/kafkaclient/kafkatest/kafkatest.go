// Package kafkatest gives tests a Kafka cluster within the process, and another client to use on it.
package kafkatest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// Topic is the topic that every cluster has.
const Topic = "orders"

// Cluster starts three brokers on the loopback address, until the test ends.
func Cluster(t testing.TB, partitions int32, opts ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(append(opts, kfake.SeedTopics(partitions, Topic), kfake.GroupMinSessionTimeout(time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// Peer returns a franz-go client that writes to [Topic], until the test ends.
func Peer(t testing.TB, brokers []string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	defaults := []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(Topic), kgo.ProducerLinger(0), kgo.DisableClientMetrics()}
	client, err := kgo.NewClient(append(defaults, opts...)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// Publish writes messages through a peer. An empty key is sent as none.
func Publish(ctx context.Context, peer *kgo.Client, messages []producer.Message) error {
	records := make([]*kgo.Record, len(messages))
	for i, m := range messages {
		records[i] = &kgo.Record{Value: m.Value}
		if m.Key != "" {
			records[i].Key = []byte(m.Key)
		}
		for _, h := range m.Headers {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
		}
		if m.ID != "" {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: producer.IDHeader, Value: []byte(m.ID)})
		}
	}
	return peer.ProduceSync(ctx, records...).FirstErr()
}

// Read returns the first n records of a topic.
func Read(t testing.TB, brokers []string, topic string, n int) (records []*kgo.Record) {
	t.Helper()
	peer := Peer(t, brokers, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(50*time.Millisecond))
	for ctx := Patience(t); len(records) < n; {
		fetches := peer.PollFetches(ctx)
		require.NoError(t, fetches.Err(), "after %d of %d records", len(records), n)
		records = append(records, fetches.Records()...)
	}
	return records
}

// Patience bounds a wait for something that should happen at once.
func Patience(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// Root returns a root with no quiet period and, unless cfg has one, no logger. It is forced when
// the test ends.
func Root(t testing.TB, cfg supervisor.Config) *supervisor.Root {
	if cfg.QuietPeriod = supervisor.NoQuietPeriod; cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	root := supervisor.New(cfg)
	t.Cleanup(func() { _, _ = root.Force() })
	return root
}
