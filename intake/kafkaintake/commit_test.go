package kafkaintake_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/supervisor"
)

var errBroken = errors.New("broken")

func failKey(key string) func(context.Context, intake.Record) error {
	return func(_ context.Context, r intake.Record) error {
		if r.Key == key {
			return errBroken
		}
		return nil
	}
}

func committedIn(request kmsg.Request) kmsg.OffsetCommitRequestTopicPartition {
	return request.(*kmsg.OffsetCommitRequest).Topics[0].Partitions[0]
}

// limitMetadata makes the cluster refuse metadata past a length, as Kafka does.
func (r *rig) limitMetadata(length int) *kfake.FaultHandle {
	return r.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.OffsetMetadataTooLarge, Count: -1, When: func(request kmsg.Request) bool {
		metadata := committedIn(request).Metadata
		return metadata != nil && len(*metadata) > length
	}})
}

// storeCommit commits as a tool does, from outside the group.
func (r *rig) storeCommit(offset int64, metadata string) {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{{
		Topic: topic, TopicID: r.TopicInfo(topic).TopicID,
		Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1, Metadata: &metadata}},
	}}
	response, err := request.RequestWith(kafkatest.Patience(r.t), r.peer)
	require.NoError(r.t, err)
	require.Zero(r.t, response.Topics[0].Partitions[0].ErrorCode)
}

func TestTheCommitStopsAtAnUnfinishedRecord(t *testing.T) {
	r, third := newRig(t, 1), newLatch(t)
	r.publish(numbered(0, 10, ownKey))
	m := r.start(plan{handle: third.at(3)})
	r.awaitHandled(9)
	poll(t, "the nine are settled", func() bool { return m.Parts()[0].Held == 1 })
	require.EqualValues(t, 3, r.commit().Offset)

	third.open()
	r.awaitCommit(10)
	require.Empty(t, r.commit().Metadata)
}

func TestADelayedCommitNeverLowersTheStoredOffset(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"while it is awaited": time.Minute, "after it was given up": 500 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			r, delay := newRig(t, 1), newLatch(t)
			var delayed atomic.Bool
			var arrivals []int64 // in the generation of the delayed commit
			var generation int32
			arrived := make(chan struct{})
			r.ControlKey(int16(kmsg.OffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) {
				offset, in := committedIn(request).Offset, request.(*kmsg.OffsetCommitRequest).Generation
				if offset == 10 && !delayed.Swap(true) {
					generation = in
					r.SleepControl(delay.hold)
					defer close(arrived)
				}
				if in == generation {
					r.change(func() { arrivals = append(arrivals, offset) })
				}
				return nil, nil, false
			})
			r.publish(numbered(0, 10, ownKey))
			m := r.start(plan{tune: func(c *kafkaintake.Config) { c.RequestTimeout = timeout }})
			delay.await(t)
			r.publish(numbered(10, 10, ownKey))
			r.awaitHandled(20)
			if timeout < time.Minute {
				r.awaitGroup(func(g *kfake.GroupInfo) bool { return g.Epoch > generation && g.Commits[topic][0].Offset == 20 })
			}
			delay.open()
			<-arrived
			r.awaitCommit(20)
			m.stop()
			require.EqualValues(t, 20, r.commit().Offset)
			if timeout == time.Minute {
				r.change(func() { require.IsNonDecreasing(t, arrivals) })
			}
			require.ElementsMatch(t, span(0, 20), offsetsOf(r.records()))
		})
	}
}

func TestOneFailingRecordHoldsBackNoneOfFiftyThousand(t *testing.T) {
	const later = 50_000
	r := newRig(t, 1)
	r.publish(numbered(0, 6+later, func(i int) string {
		if i == 5 {
			return "stuck"
		}
		return ownKey(i % 100)
	}))
	m := r.start(plan{handle: failKey("stuck")})
	r.awaitHandled(5 + later)
	poll(t, "only the failing record is held", func() bool { return m.Parts()[0].Held == 1 })
	m.stop()
	require.EqualValues(t, 5, r.commit().Offset)
	require.Less(t, len(r.commit().Metadata), 40)

	m = r.start(plan{})
	r.awaitCommit(6 + later)
	m.stop()
	require.Equal(t, []int64{5}, offsetsOf(r.records()[5+later:]), "the next owner skips what was finished")
}

func everyTenthStuck(i int) string {
	if i%10 == 0 {
		return "stuck"
	}
	return ownKey(i % 7)
}

func TestFetchingPausesBeforeTheMetadataOutgrowsItsLimit(t *testing.T) {
	const records, limit = 3000, 200
	r := newRig(t, 1)
	refusals := r.limitMetadata(limit)
	r.publish(numbered(0, records, everyTenthStuck))
	small := func(c *kafkaintake.Config) { c.MaxMetadata = limit }
	m := r.start(plan{handle: failKey("stuck"), tune: small})
	r.awaitGroup(func(g *kfake.GroupInfo) bool { return len(g.Commits[topic][0].Metadata) > limit*3/4 })
	r.publish(numbered(records, records, everyTenthStuck))
	poll(t, "the lag of a paused partition grows", func() bool { return m.Parts()[0].Lag > records })
	m.stop()
	require.Less(t, len(r.records()), records)

	m = r.start(plan{tune: small})
	r.awaitCommit(2 * records)
	m.stop()
	require.Equal(t, span(0, 2*records), slices.Sorted(slices.Values(offsetsOf(r.records()))))
	require.Zero(t, refusals.Hits())
}

func TestABrokerThatTakesLessMetadataStillGetsCommits(t *testing.T) {
	const records = 3000
	r := newRig(t, 1)
	r.limitMetadata(100)
	r.publish(numbered(1, records, everyTenthStuck))
	m := r.start(plan{handle: failKey("stuck")})
	r.awaitLog("the broker takes less metadata")
	r.awaitCommit(9)
	m.stop()
	r.start(plan{})
	r.awaitCommit(records)
	require.Equal(t, span(0, records), slices.Compact(slices.Sorted(slices.Values(offsetsOf(r.records())))))
}

func TestMetadataThatIsNotForThisOffsetSkipsNothing(t *testing.T) {
	for name, metadata := range map[string]func(ours string) string{
		"missing":              func(string) string { return "" },
		"another client's":     func(string) string { return "kgo-3f2a-member" },
		"left by a reset tool": func(ours string) string { return ours },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.publish(numbered(0, 10, ownKey))
			m := r.start(plan{handle: failKey("k3")})
			r.awaitHandled(9)
			m.stop()
			require.NotEmpty(t, r.commit().Metadata)
			r.storeCommit(2, metadata(r.commit().Metadata))
			r.start(plan{})
			r.awaitCommit(10)
			require.ElementsMatch(t, span(2, 10), offsetsOf(r.records()[9:]))
		})
	}
}

func TestMetadataOfANewerFormatFailsStartUp(t *testing.T) {
	r := newRig(t, 1)
	r.storeCommit(0, "lull:2:AAAA")
	require.ErrorContains(t, r.wire(plan{}).Start(t.Context()), "orders/0: its commit has metadata of format 2")
}

func TestAFailingKeyDelaysOnlyItsOwnRecords(t *testing.T) {
	r, lastAttempt := newRig(t, 1), newLatch(t)
	r.publish(keysOf("A", "A", "B"))
	var attempts atomic.Int32
	r.start(plan{handle: func(_ context.Context, record intake.Record) error {
		if record.Offset == 0 && attempts.Add(1) <= 2 {
			return errBroken
		} else if record.Offset == 0 {
			lastAttempt.hold()
		}
		return nil
	}})
	r.awaitHandled(1)
	lastAttempt.open()
	require.Equal(t, []int64{2, 0, 1}, offsetsOf(r.awaitHandled(3)))
}

func TestAHandlerThatPublishesDuringAStopIsWrittenAndCommitted(t *testing.T) {
	r, gate := newRig(t, 1, kfake.SeedTopics(1, "receipts")), newLatch(t)
	r.publish(keysOf("A"))
	var receipts *producer.Producer
	m := r.start(plan{
		kind: func(root *supervisor.Root, _ *actors.Config) {
			receipts = kafkaproducer.New(root, kafkaproducer.Config{Brokers: r.ListenAddrs(), Topic: "receipts"})
		},
		handle: func(ctx context.Context, record intake.Record) error {
			gate.hold()
			return receipts.Publish(ctx, producer.Message{Key: record.Key})
		},
	})
	gate.await(t)
	m.beginStop()

	beats := r.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Observe: true, Count: -1})
	require.NoError(t, beats.Wait(kafkatest.Patience(t), 3), "a suspended intake stays in its group")
	gate.open()
	m.stop()
	require.EqualValues(t, 1, r.PartitionInfo("receipts", 0).HighWatermark)
	require.EqualValues(t, 1, r.commit().Offset)
	require.Empty(t, r.GroupInfo(group).Members)
}

func TestADeadLetterKeepsItsKeyHeadersOriginErrorAndAttempts(t *testing.T) {
	r := newRig(t, 1, kfake.SeedTopics(1, "dead"))
	records := keysOf("A", "B")
	records[1].Headers = []kgo.RecordHeader{{Key: "tenant", Value: []byte("acme")}}
	r.publish(records)
	r.start(plan{handle: failKey("B"), kind: func(root *supervisor.Root, cfg *actors.Config) {
		cfg.DeadLetters = kafkaproducer.New(root, kafkaproducer.Config{Brokers: r.ListenAddrs(), Topic: "dead"}).DeadLetters()
	}})
	r.awaitCommit(2)

	letter := kafkatest.Read(t, r.ListenAddrs(), "dead", 1)[0]
	headers := map[string]string{}
	for _, h := range letter.Headers {
		headers[h.Key] = string(h.Value)
	}
	require.Equal(t, []string{"B", "1", "acme"}, []string{string(letter.Key), string(letter.Value), headers["tenant"]})
	require.Contains(t, headers[producer.DeadLetterHeader], `"source":"kafka orders/0@1","intake":"kafka orders as billing","error":"broken","attempts":5`)
}
