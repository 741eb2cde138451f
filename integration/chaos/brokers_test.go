//go:build integration

package chaos_test

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lull-go/lull/integration/chaos/check"
	"github.com/lull-go/lull/integration/chaos/setup"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/integration/internal/servers/kafkaserver"
)

// server is a broker or a database of the run's own. It keeps its data from kill to restart.
type server struct {
	name, addr    string
	kill, restart func()
}

func serverOf(name string, s *servers.Server) server { return server{name, s.Addr, s.Kill, s.Restart} }

// broker is reached directly, through a client that is not lull's.
type broker struct {
	server
	// send adds no message id, so lull must know a redelivery by the record itself.
	send func(ctx context.Context, key string, value []byte) error
	// unacknowledged counts the records that it would still deliver.
	unacknowledged func(context.Context) (int, error)
	published      func() check.Copy
}

// addPublished adds one of the relay's messages to a copy.
func addPublished(t *testing.T, c *check.Copy, key string, value []byte, headers map[string]string) {
	var e check.Event
	require.NoError(t, json.Unmarshal(value, &e.Effect))
	require.Equal(t, e.Key, key)
	var err error
	e.Version, err = strconv.ParseInt(headers["version"], 10, 64)
	require.NoError(t, err)
	c.Events, c.IDs = append(c.Events, e), append(c.IDs, headers["message-id"])
}

func kafkaBroker(t *testing.T) broker {
	cluster := kafkaserver.Private(t, kfake.DataDir(t.TempDir()))
	connect := func(opts ...kgo.Opt) *kgo.Client {
		c, err := kgo.NewClient(append(opts, kgo.SeedBrokers(cluster.Brokers...), kgo.MetadataMinAge(100*time.Millisecond))...)
		require.NoError(t, err)
		t.Cleanup(c.Close)
		return c
	}
	length := func(topic string) (records int) {
		for _, p := range cluster.Fake.PartitionInfos(topic) {
			records += int(p.HighWatermark)
		}
		return records
	}
	require.NoError(t, cluster.Fake.CreateTopic(setup.Commands, setup.Parts, nil))
	require.NoError(t, cluster.Fake.CreateTopic(setup.Events, setup.Parts, nil))
	client := connect(kgo.DefaultProduceTopic(setup.Commands), kgo.ProducerLinger(0))
	return broker{
		server: server{"kafka", cluster.Brokers[0], cluster.Kill, cluster.Restart},
		send: func(ctx context.Context, key string, value []byte) error {
			return client.ProduceSync(ctx, kgo.KeySliceRecord([]byte(key), value)).FirstErr()
		},
		unacknowledged: func(ctx context.Context) (int, error) {
			request := kmsg.NewPtrOffsetFetchRequest()
			request.Group = setup.Group
			response, err := request.RequestWith(ctx, client)
			if err != nil {
				return 0, err
			}
			left := length(setup.Commands)
			for _, topic := range response.Topics {
				for _, partition := range topic.Partitions {
					left -= int(max(partition.Offset, 0))
				}
			}
			return left, nil
		},
		published: func() (c check.Copy) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			for consumer := connect(kgo.ConsumeTopics(setup.Events)); len(c.Events) < length(setup.Events); {
				fetched := consumer.PollFetches(ctx)
				require.NoError(t, fetched.Err())
				for _, r := range fetched.Records() {
					headers := map[string]string{}
					for _, h := range r.Headers {
						headers[h.Key] = string(h.Value)
					}
					addPublished(t, &c, string(r.Key), r.Value, headers)
				}
			}
			return c
		},
	}
}

func redisServer(t *testing.T) (server, *redis.Client) {
	s := servers.Redis(t, servers.Args("--appendfsync", "always"))
	client := redis.NewClient(&redis.Options{Addr: s.Addr, ReadTimeout: patience, MaxRetries: -1}) // a retry would send twice
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return serverOf("redis", s), client
}

func redisBroker(t *testing.T) broker {
	s, client := redisServer(t)
	return broker{
		server: s,
		send: func(ctx context.Context, key string, value []byte) error {
			stream := setup.Stream(int(crc32.ChecksumIEEE([]byte(key)) % setup.Parts))
			return client.XAdd(ctx, &redis.XAddArgs{Stream: stream, Values: []string{"key", key, "value", string(value)}}).Err()
		},
		unacknowledged: func(ctx context.Context) (left int, _ error) {
			for part := range setup.Parts {
				groups, err := client.XInfoGroups(ctx, setup.Stream(part)).Result()
				if err != nil {
					return 0, err
				}
				unread, err := client.XRange(ctx, setup.Stream(part), "("+groups[0].LastDeliveredID, "+").Result()
				if err != nil {
					return 0, err
				}
				left += int(groups[0].Pending) + len(unread)
			}
			return left, nil
		},
		published: func() (c check.Copy) {
			entries, err := client.XRange(t.Context(), setup.Events, "-", "+").Result()
			require.NoError(t, err)
			for _, entry := range entries {
				fields := map[string]string{}
				for name, value := range entry.Values {
					fields[name] = value.(string)
				}
				addPublished(t, &c, fields["key"], []byte(fields["value"]), fields)
			}
			return c
		},
	}
}
