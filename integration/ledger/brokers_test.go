//go:build integration

package ledger_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/integration/internal/servers/kafkaserver"
)

type record struct{ key, value string }

// queue is a new topic, stream or queue, reached through a client that is not lull's.
type queue struct {
	flags []string // make a ledger read it
	batch int      // the most records to send at once
	send  func([]record)
	// unacknowledged counts what the broker would still deliver.
	unacknowledged func() int64
	// reordersAfterACrash is set for moto. When several messages of a group outlast their
	// visibility, it delivers the last of them first, which SQS does not.
	reordersAfterACrash bool
}

func kafkaClient(t *testing.T, cluster *kafkaserver.Cluster, opts ...kgo.Opt) *kgo.Client {
	c, err := kgo.NewClient(append(opts, kgo.SeedBrokers(cluster.Brokers...))...)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func kafkaTopic(t *testing.T) queue {
	cluster, group := kafkaserver.Kafka(t), servers.Name()
	topic := cluster.Topic(3)
	c := kafkaClient(t, cluster, kgo.DefaultProduceTopic(topic))
	var sent int64
	return queue{
		flags: []string{"--kafka", strings.Join(cluster.Brokers, ","), "--topic", topic, "--group", group},
		batch: 100,
		send: func(records []record) {
			var batch []*kgo.Record
			for _, r := range records {
				batch = append(batch, kgo.KeyStringRecord(r.key, r.value))
			}
			require.NoError(t, c.ProduceSync(t.Context(), batch...).FirstErr())
			sent += int64(len(batch))
		},
		unacknowledged: func() int64 {
			request := kmsg.NewPtrOffsetFetchRequest()
			request.Group = group
			response, err := request.RequestWith(t.Context(), c)
			require.NoError(t, err)
			left := sent
			for _, topic := range response.Topics {
				for _, partition := range topic.Partitions {
					left -= max(partition.Offset, 0)
				}
			}
			return left
		},
	}
}

func redisStream(t *testing.T) queue {
	server, stream := servers.Redis(t), servers.Name()
	options, err := redis.ParseURL(server.URL)
	require.NoError(t, err)
	c := redis.NewClient(options)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return queue{
		flags: []string{"--redis", server.Addr, "--stream", stream},
		batch: 100,
		send: func(records []record) {
			pipe := c.Pipeline()
			for _, r := range records {
				pipe.XAdd(t.Context(), &redis.XAddArgs{Stream: stream, Values: []string{"key", r.key, "value", r.value}})
			}
			_, err := pipe.Exec(t.Context())
			require.NoError(t, err)
		},
		unacknowledged: func() int64 {
			groups, err := c.XInfoGroups(t.Context(), stream).Result()
			require.NoError(t, err)
			require.Len(t, groups, 1)
			unread, err := c.XRange(t.Context(), stream, "("+groups[0].LastDeliveredID, "+").Result()
			require.NoError(t, err)
			return groups[0].Pending + int64(len(unread))
		},
	}
}

func sqsQueue(t *testing.T) queue {
	c := sqs.NewFromConfig(servers.Moto(t).Config)
	created, err := c.CreateQueue(t.Context(), &sqs.CreateQueueInput{
		QueueName: new(servers.Name() + ".fifo"), Attributes: map[string]string{"FifoQueue": "true"},
	})
	require.NoError(t, err)
	return queue{
		reordersAfterACrash: true,

		flags: []string{"--sqs", *created.QueueUrl},
		batch: 10,
		send: func(records []record) {
			input := &sqs.SendMessageBatchInput{QueueUrl: created.QueueUrl}
			for i, r := range records {
				input.Entries = append(input.Entries, types.SendMessageBatchRequestEntry{
					Id: new(fmt.Sprint(i)), MessageGroupId: &r.key, MessageBody: &r.value, MessageDeduplicationId: new(servers.Name()),
				})
			}
			output, err := c.SendMessageBatch(t.Context(), input)
			require.NoError(t, err)
			require.Empty(t, output.Failed)
		},
		unacknowledged: func() (left int64) {
			output, err := c.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{
				QueueUrl: created.QueueUrl, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
			})
			require.NoError(t, err)
			for _, name := range []string{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"} {
				n, err := strconv.ParseInt(output.Attributes[name], 10, 64)
				require.NoError(t, err)
				left += n
			}
			return left
		},
	}
}

func onEachBroker(t *testing.T, test func(*testing.T, queue)) {
	for name, open := range map[string]func(*testing.T) queue{"kafka": kafkaTopic, "redis": redisStream, "sqs": sqsQueue} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}
