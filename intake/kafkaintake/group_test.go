package kafkaintake_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func oneKey(int) string { return "K" }

// revoke has the group's next heartbeat announce a rebalance.
func (r *rig) revoke() {
	r.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress})
}

func TestOnRevocationTheRunningRecordCommitsAndTheQueuedOnesGoToTheNextOwner(t *testing.T) {
	const session = time.Second
	r, running := newRig(t, 1), newLatch(t)
	r.publish(numbered(0, 51, oneKey))
	var firstOwnerRan atomic.Int32
	first := r.start(plan{
		tune: func(c *kafkaintake.Config) { c.SessionTimeout = session },
		handle: func(context.Context, intake.Record) error {
			firstOwnerRan.Add(1)
			running.hold()
			return nil
		},
	})
	running.await(t)
	poll(t, "fifty are queued", func() bool { return first.Parts()[0].Held == 51 })
	r.start(plan{})
	poll(t, "the partition is revoked", func() bool { return !first.Owns("K") })

	beats := r.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Observe: true, Count: -1})
	require.NoError(t, beats.Wait(kafkatest.Patience(t), 40), "heartbeats outlast the session while it drains")
	first.beginStop() // or it might be given the partition again
	running.open()
	r.awaitCommit(51)
	require.Equal(t, span(0, 51), offsetsOf(r.records()))
	require.EqualValues(t, 1, firstOwnerRan.Load())
}

func TestARedeliveryWaitsForTheOldCallAndIsNotAcknowledgedByIt(t *testing.T) {
	r, oldCall, redelivery := newRig(t, 1), newLatch(t), newLatch(t)
	r.publish(keysOf("K"))
	var calls atomic.Int32
	m := r.start(plan{
		tune: func(c *kafkaintake.Config) { c.Intake.DrainTimeout = 300 * time.Millisecond },
		handle: func(_ context.Context, record intake.Record) error {
			if record.Key == "K" {
				[]*latch{oldCall, redelivery}[min(calls.Add(1)-1, 1)].hold()
			}
			return nil
		},
	})
	oldCall.await(t)
	before := r.awaitMembers(1).Epoch
	r.revoke()
	r.awaitGroup(func(g *kfake.GroupInfo) bool { return g.Epoch > before })
	r.publish(keysOf("other"))
	r.awaitHandled(1)
	require.EqualValues(t, 1, calls.Load())

	oldCall.open()
	redelivery.await(t)
	r.publish(keysOf("other"))
	r.awaitHandled(3)
	poll(t, "the others are settled", func() bool { return m.Parts()[0].Held == 1 })
	require.Zero(t, r.commit().Offset)
	redelivery.open()
	r.awaitCommit(3)
}

func requireEachKeyOnceInOrder(t *testing.T, records []intake.Record, keys, total int) {
	t.Helper()
	seen := make([]int, keys)
	for _, record := range records {
		number, _ := strconv.Atoi(string(record.Value))
		if key := number % keys; number/keys != seen[key] {
			t.Fatalf("%s had record %d where %d was due", record.Key, number/keys, seen[key])
		}
		seen[number%keys]++
	}
	require.Len(t, records, total)
}

func TestMembersJoinAndLeaveUnderLoadAndEachKeyKeepsItsOrder(t *testing.T) {
	const keys, step = 40, 40
	r := newRig(t, 6)
	var published atomic.Int64
	ctx, stopLoad := context.WithCancel(t.Context())
	loaded := make(chan error, 1)
	go func() {
		var err error
		for pace := time.Tick(20 * time.Millisecond); ctx.Err() == nil && err == nil; <-pace {
			records := numbered(int(published.Add(step))-step, step, func(i int) string { return ownKey(i % keys) })
			err = r.peer.ProduceSync(context.Background(), records...).FirstErr()
		}
		loaded <- err
	}()
	var members []member
	for _, joins := range []bool{true, true, true, false, true, false, false} {
		if joins {
			members = append(members, r.start(plan{handle: func(_ context.Context, record intake.Record) error {
				if record.Key == "k0" { // a slow key leaves gaps for the next owner
					<-time.After(5 * time.Millisecond)
				}
				return nil
			}}))
		} else {
			members[0].stop()
			members = members[1:]
		}
		r.awaitMembers(len(members))
		r.awaitHandled(int(published.Load()))
	}
	stopLoad()
	require.NoError(t, <-loaded)
	r.awaitHandled(int(published.Load()))
	members[0].stop()
	requireEachKeyOnceInOrder(t, r.records(), keys, int(published.Load()))
}

func TestAKeyIsOwnedByTheOneMemberThatHandlesIt(t *testing.T) {
	r := newRig(t, 4)
	var members [2]member
	var handledBy [20]atomic.Int32
	for i := range members {
		members[i] = r.wire(plan{handle: func(_ context.Context, record intake.Record) error {
			number, err := strconv.Atoi(string(record.Value))
			handledBy[number].Store(int32(i))
			return err
		}})
		require.False(t, members[i].Owns("k0"))
		require.NoError(t, members[i].Start(t.Context()))
	}
	poll(t, "the partitions are shared", func() bool { return len(members[0].Parts()) == 2 && len(members[1].Parts()) == 2 })
	r.publish(numbered(0, len(handledBy), ownKey))
	r.awaitHandled(len(handledBy))
	for number := range handledBy {
		for i, m := range members {
			require.Equal(t, handledBy[number].Load() == int32(i), m.Owns(ownKey(number)))
		}
	}
	members[handledBy[0].Load()].stop()
	require.False(t, members[handledBy[0].Load()].Owns("k0"))
}

func TestAGroupIsSharedWithOtherClients(t *testing.T) {
	others := map[string]func(*rig){
		"franz-go": func(r *rig) {
			kafkatest.Peer(r.t, r.ListenAddrs(), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
				kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(30*time.Millisecond))
		},
		"kafka-go": func(r *rig) {
			reader := kafka.NewReader(kafka.ReaderConfig{
				Brokers: r.ListenAddrs(), Topic: topic, GroupID: group, HeartbeatInterval: 30 * time.Millisecond, MaxWait: 100 * time.Millisecond,
			})
			r.t.Cleanup(func() { _ = reader.Close() })
		},
	}
	for name, join := range others {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 4)
			for range 2 { // this member leads, and then the other
				m := r.start(plan{})
				if join != nil {
					r.awaitMembers(1)
					join(r)
					join = nil
				}
				require.Equal(t, 4, r.awaitMembers(2).NumAssigned())
				poll(t, "half is ours", func() bool { return len(m.Parts()) == 2 })
				m.stop()
				r.awaitMembers(1)
			}
		})
	}
}

func TestAddedPartitionsAreRead(t *testing.T) {
	r := newRig(t, 1)
	m := r.start(plan{})
	r.awaitMembers(1)
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 2}}
	_, err := request.RequestWith(t.Context(), r.peer)
	require.NoError(t, err)
	manual := kafkatest.Peer(t, r.ListenAddrs(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, manual.ProduceSync(t.Context(), &kgo.Record{Partition: 1}).FirstErr())
	require.Equal(t, "kafka orders/1@0", r.awaitHandled(1)[0].Source())
	m.stop()
}

// mute has the cluster take every request and answer none.
func (r *rig) mute() {
	r.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		r.KeepControl()
		return nil, nil, true
	})
}

func TestAMemberThatHearsNothingForASessionStartsNoMoreRecords(t *testing.T) {
	r, running := newRig(t, 1), newLatch(t)
	r.publish(numbered(0, 5, oneKey))
	m := r.start(plan{handle: running.at(0), tune: func(c *kafkaintake.Config) {
		c.SessionTimeout, c.Intake.DrainTimeout = time.Second, 200*time.Millisecond
	}})
	running.await(t)
	r.mute()
	poll(t, "the term is over", func() bool { return len(m.Parts()) == 0 })
	running.open()
	m.stop()
	require.Equal(t, []int64{0}, offsetsOf(r.records()))
}

func TestAStopIsOnTime(t *testing.T) {
	for name, disturb := range map[string]func(*rig){
		"on an idle topic":   func(*rig) {},
		"with a mute broker": (*rig).mute,
		"in mid-rebalance": func(r *rig) {
			joining := newLatch(r.t)
			r.ControlKey(int16(kmsg.JoinGroup), func(kmsg.Request) (kmsg.Response, error, bool) {
				r.SleepControl(joining.hold)
				return nil, nil, false
			})
			r.revoke()
			joining.await(r.t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			m := r.start(plan{root: supervisor.Config{StopTimeout: 5 * time.Second}})
			r.awaitCommit(0)
			disturb(r)
			report := m.stop()
			require.Equal(t, shutdown.Clean, report.Outcome)
			require.Empty(t, report.Unfinished)
		})
	}
}

func TestAStopThatCannotCommitSaysSo(t *testing.T) {
	r, running := newRig(t, 1), newLatch(t)
	r.publish(keysOf("A"))
	m := r.start(plan{handle: running.at(0), tune: func(c *kafkaintake.Config) { c.Intake.DrainTimeout = 200 * time.Millisecond }})
	running.await(t)
	r.mute()
	m.beginStop()
	running.open()
	_, err := m.Stop(kafkatest.Patience(t))
	require.ErrorContains(t, err, "kafka orders/0 will deliver finished records again")
}
