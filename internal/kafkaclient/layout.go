package kafkaclient

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/metadata"
)

// Layout is what a broker has said of some topics.
type Layout []metadata.ResponseTopic

// Layout returns the layout by which the transport routes requests. It may be seconds old.
func (c *Client) Layout(ctx context.Context, timeout time.Duration, topics []string) (Layout, error) {
	response, err := Call[*metadata.Response](ctx, c, timeout, &metadata.Request{TopicNames: topics})
	if err != nil {
		return nil, err
	}
	return response.Topics, nil
}

// FreshLayout asks a broker.
func (c *Client) FreshLayout(ctx context.Context, timeout time.Duration, topics []string) (Layout, error) {
	response, err := Call[freshResponse](ctx, c, timeout, &freshRequest{&metadata.Request{TopicNames: topics}, c.Raw()})
	if err != nil {
		return nil, err
	}
	return response.Topics, nil
}

// The transport answers the library's own metadata types from its cache, so these stand in.
type (
	freshRequest struct {
		*metadata.Request
		Raw
	}
	freshResponse struct{ *metadata.Response }
)

func (r *freshRequest) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	message, err := protocol.RoundTrip(conn, r.Versions[protocol.Metadata], 0, r.ClientID, r.Request)
	response, _ := message.(*metadata.Response)
	return freshResponse{response}, err
}

// Leaders returns the broker that leads each of a topic's partitions. There is at least one.
func (l Layout) Leaders(topic string) ([]int32, error) {
	var err error = kafka.UnknownTopicOrPartition
	for _, t := range l {
		if t.Name != topic {
			continue
		}
		if t.ErrorCode != 0 {
			err = kafka.Error(t.ErrorCode)
		} else if len(t.Partitions) > 0 {
			leaders := make([]int32, len(t.Partitions))
			for _, p := range t.Partitions {
				if index := int(p.PartitionIndex); index >= 0 && index < len(leaders) {
					leaders[index] = p.LeaderID
				}
			}
			return leaders, nil
		}
	}
	return nil, fmt.Errorf("topic %q: %w", topic, err)
}

// Partitions returns the numbers of a topic's partitions, or none if it cannot be used.
func (l Layout) Partitions(topic string) []int {
	leaders, _ := l.Leaders(topic)
	partitions := make([]int, len(leaders))
	for i := range partitions {
		partitions[i] = i
	}
	return partitions
}

// Place returns the partition of a key. A nil balancer places it as the Java client does.
func Place(balancer kafka.Balancer, key string, partitions []int) int {
	if balancer == nil {
		balancer = kafka.Murmur2Balancer{}
	}
	return balancer.Balance(kafka.Message{Key: []byte(key)}, partitions...)
}

// FollowsKeys reports whether a balancer spreads keys, and gives each the same partition every time.
func FollowsKeys(balancer kafka.Balancer) bool {
	partitions := []int{0, 1, 2, 3, 4, 5, 6}
	used := map[int]bool{}
	for i := range 32 {
		key := fmt.Sprint("key-", i)
		first := Place(balancer, key, partitions)
		if used[first] = true; Place(balancer, key, partitions) != first {
			return false
		}
	}
	return len(used) > 1
}
