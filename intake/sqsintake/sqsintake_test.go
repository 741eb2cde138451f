package sqsintake_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/intaketest"
	"github.com/lull-go/lull/intake/sqsintake"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/internal/sqsfake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

func TestConformance(t *testing.T) {
	intaketest.Run(t, intaketest.Harness{
		Durable: true, Keyless: true, Traffic: 500, Redelivery: 32 * time.Second, Around: fakeclock.Test,
		NewTopic: func(t testing.TB) intaketest.Topic {
			r := newRig(t.(*testing.T), fifo)
			return intaketest.Topic{
				Publish: func(_ context.Context, messages []producer.Message) error {
					for _, m := range messages {
						m.ID = string(m.Value)
						r.publish(m)
					}
					return nil
				},
				Attach: func(root *supervisor.Root, route intake.Route, cfg intake.Config) {
					sqsintake.New(root, sqsintake.Config{Client: r.Queue, Queue: fifo, Receivers: 4, Intake: cfg}, route)
				},
			}
		},
	})
}

func TestStartNamesEachMistake(t *testing.T) {
	r := newRig(t, fifo)
	key := func(*intake.Record) string { return "" }
	for want, cfg := range map[string]sqsintake.Config{
		"Client is nil":                          {Queue: fifo},
		"Queue is empty":                         {Client: r},
		"Queue is an ARN":                        {Client: r, Queue: "arn:aws:sqs:us-east-1:000000000000:orders"},
		"find the queue other: QueueDoesNotEx":   {Client: r, Queue: "other"},
		"find the queue lost: QueueDoesNotExist": {Client: r, Queue: "http://127.0.0.1/000000000000/lost"},
		"a FIFO queue's key":                     {Client: r, Queue: fifo, Key: key},
		"choose one":                             {Client: r, Queue: standard, Key: key, KeyAttribute: "k"},
		`KeyAttribute is "a b"`:                  {Client: r, Queue: standard, KeyAttribute: "a b"},
		"Visibility is 1.5s":                     {Client: r, Queue: fifo, Visibility: 1500 * time.Millisecond},
		"Wait is 21s":                            {Client: r, Queue: fifo, Wait: 21 * time.Second},
		"Receivers is -1":                        {Client: r, Queue: fifo, Receivers: -1},
		"ReleaseDelay needs":                     {Client: r, Queue: fifo, ReleaseDelay: time.Second},
	} {
		require.ErrorContains(t, r.build(cfg, taking(0)).Start(context.Background()), want)
	}
}

func backlog(r *rig, messages, keys int) {
	for i := range messages {
		key := strconv.Itoa(i % keys)
		r.publish(producer.Message{Key: key, Value: fmt.Appendf(nil, "%s/%05d", key, i)})
	}
}

func TestABacklogCostsAQuarterOfARequestAMessageAndOneReceiveEach(t *testing.T) {
	const messages = 1000
	for _, name := range []string{fifo, standard} {
		for _, cost := range []time.Duration{0, 20 * time.Millisecond} {
			fakeclock.Test(t, func(t *testing.T) {
				r := newRig(t, name)
				backlog(r, messages, 100)
				root := r.start(sqsintake.Config{}, taking(cost))
				r.awaitEmpty()
				r.stop(root)
				requests := len(r.Batches(sqsfake.Receive)) + len(r.Batches(sqsfake.Delete)) + len(r.Batches(sqsfake.Change))
				require.LessOrEqual(t, requests, messages/4, "%s, with a handler of %v", name, cost)
				require.Len(t, r.received(), messages)
				require.Len(t, r.attempts(), messages)
			})
		}
	}
}

func TestSeveralReceiversAreFasterAndKeepEachGroupInOrder(t *testing.T) {
	drain := func(receivers int) (took time.Duration) {
		fakeclock.Test(t, func(t *testing.T) {
			r := newRig(t, fifo)
			r.Latency = 50 * time.Millisecond
			backlog(r, 600, 150)
			began := time.Now()
			root := r.start(sqsintake.Config{Receivers: receivers}, taking(0))
			r.awaitEmpty()
			took = time.Since(began)
			r.stop(root)
			last := map[string]string{}
			for _, body := range r.attempts() {
				key, _, _ := strings.Cut(body, "/")
				require.Greater(t, body, last[key])
				last[key] = body
			}
		})
		return took
	}
	require.Less(t, 4*drain(8), drain(1))
}

func TestAQueueThatHasGoneIdleGetsOnePollAtATime(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, standard)
		backlog(r, 200, 200)
		r.start(sqsintake.Config{}, taking(0))
		time.Sleep(10 * time.Second)
		before := len(r.Batches(sqsfake.Receive))
		time.Sleep(20 * time.Second)
		require.InDelta(t, 10, len(r.Batches(sqsfake.Receive))-before, 1)
	})
}

func TestAFailedMessageHoldsBackTheRestOfItsGroupAlone(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, fifo)
		r.put("A1", "A2", "B1")
		root := r.start(sqsintake.Config{}, func(_ context.Context, body string) error {
			if body == "A1" {
				return errors.New("broken")
			}
			return nil
		})
		time.Sleep(5 * time.Minute)
		require.Equal(t, []string{"A1", "A2", "B1"}, r.received(), "each is received once")
		r.stop(root)
		require.NotContains(t, r.attempts(), "A2")
		require.Equal(t, map[string]time.Duration{"A1": 0, "A2": 0}, r.left())
	})
}

func TestOnlyTheFailedEntryOfABatchIsRetried(t *testing.T) {
	for _, op := range []sqsfake.Op{sqsfake.Delete, sqsfake.Change} {
		fakeclock.Test(t, func(t *testing.T) {
			r, failed := newRig(t, fifo), false
			r.Entry = func(_ sqsfake.Op, body string) string {
				if body != "A2" || failed {
					return ""
				}
				failed = true
				return "InternalError"
			}
			root := r.start(sqsintake.Config{}, taking(0))
			if op == sqsfake.Delete {
				r.put("A1", "A2", "A3")
			} else {
				time.AfterFunc(1500*time.Millisecond, func() { r.put("A1", "A2", "A3") })
			}
			time.Sleep(time.Second)
			r.stop(root)
			batches := r.Batches(op)
			require.Equal(t, []string{"A2"}, batches[len(batches)-1])
			require.Len(t, slices.Concat(batches...), len(r.received())+1)
			for body, hidden := range r.left() {
				require.True(t, op == sqsfake.Change && hidden == 0, "%s was left behind", body)
			}
		})
	}
}

func TestAStandardQueueTakesItsKeyFromAnAttributeOrAFunction(t *testing.T) {
	for want, cfg := range map[string]sqsintake.Config{
		"k":     {},
		"acme":  {KeyAttribute: "tenant"},
		"acme!": {Key: func(record *intake.Record) string { return record.Header("tenant") + string(record.Value) }},
	} {
		fakeclock.Test(t, func(t *testing.T) {
			r := newRig(t, standard)
			r.publish(producer.Message{Key: "k", Value: []byte("!"), Headers: []actors.Header{{Name: "tenant", Value: []byte("acme")}}})
			origins := make(chan actors.Origin, 1)
			r.start(cfg, func(ctx context.Context, _ string) error {
				origin, _ := actors.OriginOf(ctx)
				origins <- origin
				return nil
			})
			require.Equal(t, want, (<-origins).Key)
		})
	}
}

func TestAMessageFromANewerReleaseStaysWithTheRestOfItsGroup(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, fifo)
		r.Put(types.SendMessageBatchRequestEntry{
			MessageBody: aws.String("A1"), MessageGroupId: aws.String("A"),
			MessageAttributes: map[string]types.MessageAttributeValue{"lull-envelope": {StringValue: aws.String(`{"format":2}`)}},
		})
		r.put("A2", "B1")
		r.start(sqsintake.Config{}, taking(0))
		time.Sleep(time.Minute)
		require.Equal(t, []string{"B1"}, r.attempts())
		require.Len(t, r.left(), 2)
	})
}

func TestAKeyFunctionThatPanicsCostsOnlyItsMessage(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, standard)
		r.put("A", "B1")
		r.start(sqsintake.Config{Key: func(record *intake.Record) string { return string(record.Value[1]) }}, taking(0))
		time.Sleep(time.Second)
		require.Equal(t, []string{"B1"}, r.attempts())
		require.Contains(t, r.left(), "A")
	})
}

// outage fails the requests of some sorts until it is over.
type outage struct {
	mu    sync.Mutex
	until map[sqsfake.Op]time.Time
}

func newOutage(r *rig) *outage {
	o := &outage{until: map[sqsfake.Op]time.Time{}}
	r.Request = func(_ context.Context, op sqsfake.Op) error {
		o.mu.Lock()
		defer o.mu.Unlock()
		if time.Now().Before(o.until[op]) {
			return errors.New("connection refused")
		}
		return nil
	}
	return o
}

func (o *outage) begin(length time.Duration, ops ...sqsfake.Op) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, op := range ops {
		o.until[op] = time.Now().Add(length)
	}
}

func TestAnOutageIsRiddenOut(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, fifo)
		o := newOutage(r)
		o.begin(time.Minute, sqsfake.Receive)
		o.begin(3*time.Minute, sqsfake.Delete)
		r.put("A1", "A2")
		root := r.start(sqsintake.Config{}, taking(0))
		r.awaitEmpty()
		r.stop(root)
		require.Equal(t, []string{"A1", "A2"}, r.attempts(), "a message stays hidden until it is deleted")
	})
}
