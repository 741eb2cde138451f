package kafkaintake

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/consumer"
	"github.com/segmentio/kafka-go/protocol/joingroup"
	"github.com/segmentio/kafka-go/protocol/leavegroup"
	"github.com/segmentio/kafka-go/protocol/syncgroup"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/kafkaclient"
	"github.com/lull-go/lull/internal/pause"
)

// The group's requests are made here and not by kafka.ConsumerGroup, which stops its heartbeats
// before a drain, cannot be interrupted while it joins, and cannot use a client's transport.

const (
	protocolType = "consumer"
	// assignor is known to every client, and gives a member the same partitions of each topic.
	assignor = "range"
	// leaveTimeout is short because leaving only spares the others a session timeout.
	leaveTimeout = time.Second
)

// Serve takes part in one generation after another.
func (s *source) Serve(ctx context.Context, feed *intake.Feed) error {
	for ctx.Err() == nil {
		g, err := s.join(ctx)
		refused := s.lastGeneration == 0 &&
			kafkaclient.IsAny(err, kafka.InvalidSessionTimeout, kafka.InconsistentGroupProtocol, kafka.GroupAuthorizationFailed)
		if refused { // only joining finds these mistakes, and no retry cures them
			s.root.Fail(fmt.Errorf("intake %s: join the group: %w", s.name, err))
			<-ctx.Done()
		}
		s.answering.Do(func() { close(s.answered) })
		switch {
		case err == nil:
			g.run(ctx, feed)
		case errors.Is(err, kafka.UnknownMemberId) && s.memberID != "":
			s.memberID = ""
		case errors.Is(err, kafka.MemberIDRequired), ctx.Err() != nil:
		case deposed(err):
			_ = pause.For(ctx, s.cfg.HeartbeatInterval/10)
		default:
			return fmt.Errorf("join group %q: %w", s.cfg.Group, err)
		}
	}
	s.leave(feed.Settling())
	return nil
}

// awaitAnswer holds start-up until the group has had its chance to refuse the settings. Since Kafka
// 2.2 the first answer comes at once. An older broker's waits for the rebalance, and start-up does not.
func (s *source) awaitAnswer(ctx context.Context) error {
	select {
	case <-s.answered:
	case <-time.After(s.cfg.RequestTimeout):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

func (s *source) join(ctx context.Context) (*generation, error) {
	layout, err := s.client.FreshLayout(ctx, s.cfg.RequestTimeout, s.cfg.Topics)
	if err != nil {
		return nil, err
	}
	// A member that comes back with the same subscription is given the same generation. The user
	// data differs, so that a new one fences any commit still on its way from the last.
	subscription, err := protocol.Marshal(0, consumer.Subscription{
		Topics: s.cfg.Topics, UserData: binary.BigEndian.AppendUint32(nil, uint32(s.lastGeneration)),
	})
	if err != nil {
		return nil, err
	}
	// The group must wait for a member to notice, to drain and then to commit.
	patience := max(time.Minute, s.cfg.SessionTimeout+2*s.cfg.Intake.DrainTimeout)
	joined, err := kafkaclient.Call[*joingroup.Response](ctx, s.client, patience+s.cfg.RequestTimeout, &joingroup.Request{
		GroupID: s.cfg.Group, MemberID: s.memberID, ProtocolType: protocolType,
		SessionTimeoutMS: int32(s.cfg.SessionTimeout.Milliseconds()), RebalanceTimeoutMS: int32(patience.Milliseconds()),
		Protocols: []joingroup.RequestProtocol{{Name: assignor, Metadata: subscription}},
	})
	if err != nil {
		return nil, err
	}
	if joined.MemberID != "" {
		s.memberID = joined.MemberID
	}
	if err := kafkaclient.Refusal(joined.ErrorCode); err != nil {
		return nil, err
	}
	assigned, err := s.sync(ctx, joined, patience)
	if err != nil {
		return nil, err
	}
	s.lastGeneration = joined.GenerationID
	g := &generation{source: s, id: joined.GenerationID, member: s.memberID, assigned: assigned, partitions: map[string][]int{}}
	for _, topic := range s.cfg.Topics {
		g.partitions[topic] = layout.Partitions(topic)
	}
	return g, nil
}

// sync returns this member's partitions of each topic.
func (s *source) sync(ctx context.Context, joined *joingroup.Response, patience time.Duration) (_ map[string][]int32, err error) {
	request := &syncgroup.Request{
		GroupID: s.cfg.Group, GenerationID: joined.GenerationID, MemberID: s.memberID, ProtocolType: protocolType, ProtocolName: assignor,
	}
	if joined.LeaderID == s.memberID {
		if request.Assignments, err = s.assign(ctx, joined.Members); err != nil {
			return nil, err
		}
	}
	synced, err := kafkaclient.Call[*syncgroup.Response](ctx, s.client, patience, request)
	if err != nil {
		return nil, err
	}
	if err := kafkaclient.Refusal(synced.ErrorCode); err != nil || len(synced.Assignments) == 0 {
		return nil, err
	}
	assigned, err := decodeAssignment(synced.Assignments)
	if err != nil {
		return nil, fmt.Errorf("read the assignment: %w", err)
	}
	return assigned, nil
}

// assign is the leader's work. The other members may be other clients, and read other topics.
func (s *source) assign(ctx context.Context, joined []joingroup.ResponseMember) ([]syncgroup.RequestAssignment, error) {
	var members []kafka.GroupMember
	var topics []string
	for _, m := range joined {
		subscribed, err := decodeSubscription(m.Metadata)
		if err != nil {
			return nil, fmt.Errorf("read the subscription of %s: %w", m.MemberID, err)
		}
		members = append(members, kafka.GroupMember{ID: m.MemberID, Topics: subscribed})
		topics = append(topics, subscribed...)
	}
	slices.SortFunc(members, func(a, b kafka.GroupMember) int { return strings.Compare(a.ID, b.ID) })
	slices.Sort(topics)
	topics = slices.Compact(topics)
	layout, err := s.client.FreshLayout(ctx, s.cfg.RequestTimeout, topics)
	if err != nil {
		return nil, err
	}
	var partitions []kafka.Partition
	for _, topic := range topics {
		for _, id := range layout.Partitions(topic) {
			partitions = append(partitions, kafka.Partition{Topic: topic, ID: id})
		}
	}
	shares := kafka.RangeGroupBalancer{}.AssignGroups(members, partitions)
	assignments := make([]syncgroup.RequestAssignment, len(members))
	for i, m := range members {
		var share consumer.Assignment
		for _, topic := range slices.Sorted(maps.Keys(shares[m.ID])) {
			share.AssignedPartitions = append(share.AssignedPartitions, consumer.TopicPartition{Topic: topic, Partitions: narrow(shares[m.ID][topic])})
		}
		assignments[i].MemberID = m.ID
		if assignments[i].Assignment, err = protocol.Marshal(0, share); err != nil {
			return nil, err
		}
	}
	return assignments, nil
}

func narrow(partitions []int) []int32 {
	narrowed := make([]int32, len(partitions))
	for i, p := range partitions {
		narrowed[i] = int32(p)
	}
	return narrowed
}

func (s *source) leave(ctx context.Context) {
	if s.memberID == "" {
		return
	}
	_, err := kafkaclient.Call[*leavegroup.Response](ctx, s.client, leaveTimeout, &leavegroup.Request{
		GroupID: s.cfg.Group, Members: []leavegroup.RequestMember{{MemberID: s.memberID}},
	})
	if err != nil {
		s.logger.Warn("the group was not told of the stop, and will wait out the session", "error", err)
	}
}
