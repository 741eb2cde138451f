package kafkaproducer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"

	"github.com/lull-go/lull/internal/kafkaclient"
	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor/policy"
)

// electionPause spaces the attempts at a partition whose leader is changing.
const electionPause = 100 * time.Millisecond

// sender makes produce requests itself. A kafka.Writer would hold each batch for its timer, fail
// a whole call for one large message, and hang if it were closed during a write.
type sender struct {
	cfg      Config
	client   *kafkaclient.Client
	balancer kafka.Balancer
}

// chunk is the messages of a batch that go to one partition, in order.
type chunk struct {
	partition int
	records   []pending
	// resent is set once a former leader has refused the chunk, which it may do after storing it.
	resent bool
}

type pending struct {
	*producer.Message
	result *error
}

func (s *sender) write(ctx context.Context, batch []producer.Message, results []error) error {
	layout, err := s.client.Layout(ctx, s.cfg.Timeout, []string{s.cfg.Topic})
	if err == nil {
		_, err = layout.Leaders(s.cfg.Topic)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", resources.ErrNotWritten, err)
	}
	partitions := layout.Partitions(s.cfg.Topic)
	chunks := make([]chunk, len(partitions))
	keyless := rand.IntN(len(partitions))
	for i := range batch {
		p := keyless
		if key := batch[i].Key; key != "" {
			p = kafkaclient.Place(s.balancer, key, partitions)
		}
		chunks[p].partition, chunks[p].records = p, append(chunks[p].records, pending{&batch[i], &results[i]})
	}
	s.send(ctx, slices.DeleteFunc(chunks, func(c chunk) bool { return len(c.records) == 0 }))
	return nil
}

// send gives every message of the chunks its result, with one request to each leader.
func (s *sender) send(ctx context.Context, chunks []chunk) {
	layout, _ := s.client.Layout(ctx, s.cfg.Timeout, []string{s.cfg.Topic})
	leaders, _ := layout.Leaders(s.cfg.Topic) // without them, the request fails and says why
	byLeader := map[int32][]chunk{}
	for _, c := range chunks {
		leader := int32(-1)
		if c.partition < len(leaders) {
			leader = leaders[c.partition]
		}
		byLeader[leader] = append(byLeader[leader], c)
	}
	var requests sync.WaitGroup
	for _, chunks := range byLeader {
		requests.Go(func() { s.sendToLeader(ctx, chunks) })
	}
	requests.Wait()
}

func (s *sender) sendToLeader(ctx context.Context, chunks []chunk) {
	var moved []chunk
	for i, err := range s.produce(ctx, chunks) {
		c := chunks[i]
		switch _, unrouted := errors.AsType[*produce.Error](err); {
		case err == nil:
			c.finish(nil)
		case kafkaclient.IsAny(err, kafka.MessageSizeTooLarge, kafka.RecordListTooLarge, kafka.InvalidRecord):
			s.isolate(ctx, c, err)
		case unrouted || kafkaclient.IsAny(err, kafka.NotLeaderForPartition, kafka.LeaderNotAvailable):
			c.resent = c.resent || !unrouted
			s.fail(c, resources.ErrNotWritten, err) // unless a later attempt does better
			moved = append(moved, c)
		default:
			s.fail(c, fateAfter(err), err)
		}
	}
	if deadline, _ := ctx.Deadline(); len(moved) > 0 && time.Until(deadline) > 2*electionPause {
		if pause.For(ctx, electionPause) == nil {
			s.send(ctx, moved)
		}
	}
}

// isolate halves a chunk that the broker will not take, until only the messages at fault fail.
func (s *sender) isolate(ctx context.Context, c chunk, err error) {
	if len(c.records) == 1 {
		s.fail(c, resources.ErrNotWritten, policy.Malformed(err))
		return
	}
	for half := range slices.Chunk(c.records, (len(c.records)+1)/2) {
		s.send(ctx, []chunk{{c.partition, half, c.resent}})
	}
}

// produce makes one request, and returns the outcome for each chunk.
func (s *sender) produce(ctx context.Context, chunks []chunk) []error {
	topic := produce.RequestTopic{Topic: s.cfg.Topic}
	for _, c := range chunks {
		topic.Partitions = append(topic.Partitions, produce.RequestPartition{
			Partition: int32(c.partition),
			RecordSet: protocol.RecordSet{Attributes: protocol.Attributes(s.cfg.Compression), Records: c.encode()},
		})
	}
	response, err := kafkaclient.Call[*produce.Response](ctx, s.client, s.cfg.Timeout, &produce.Request{
		Acks: int16(kafka.RequireAll), Timeout: int32(s.cfg.Timeout.Milliseconds()), Topics: []produce.RequestTopic{topic},
	})
	if err != nil {
		return slices.Repeat([]error{err}, len(chunks))
	}
	outcomes := slices.Repeat([]error{errUnanswered}, len(chunks))
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if i := slices.IndexFunc(chunks, func(c chunk) bool { return c.partition == int(p.Partition) }); i >= 0 {
				outcomes[i] = kafkaclient.Refusal(p.ErrorCode)
			}
		}
	}
	return outcomes
}

var errUnanswered = errors.New("the broker's answer left the partition out")

// encode refers to nothing in the batch's slice, as a cancelled request may outlive its reuse.
func (c chunk) encode() protocol.RecordReader {
	records := make([]protocol.Record, len(c.records))
	for i, m := range c.records {
		r := &records[i]
		if r.Value = protocol.NewBytes(m.Value); m.Key != "" {
			r.Key = protocol.NewBytes([]byte(m.Key))
		}
		r.Headers = make([]protocol.Header, len(m.Headers))
		for j, h := range m.Headers {
			r.Headers[j] = protocol.Header{Key: h.Name, Value: h.Value}
		}
	}
	return protocol.NewRecordReader(records...)
}

func (c chunk) finish(err error) {
	for _, m := range c.records {
		*m.result = err
	}
}

func (s *sender) fail(c chunk, fate, cause error) {
	if c.resent {
		fate = resources.ErrOutcomeUnknown
	}
	c.finish(fmt.Errorf("kafka %s/%d: %w: %w", s.cfg.Topic, c.partition, fate, cause))
}

// fateAfter says whether a request that failed is known to have stored nothing.
func fateAfter(err error) error {
	network, ok := errors.AsType[*net.OpError](err)
	if ok && network.Op == "dial" || kafkaclient.IsAny(err, kafka.NotEnoughReplicas, kafka.TopicAuthorizationFailed,
		kafka.UnknownTopicOrPartition, kafka.SASLAuthenticationFailed, kafka.BrokerNotAvailable) {
		return resources.ErrNotWritten
	}
	return resources.ErrOutcomeUnknown
}
