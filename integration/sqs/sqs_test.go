//go:build integration

package sqs_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go/middleware"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/intaketest"
	"github.com/lull-go/lull/intake/sqsintake"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/sqsproducer"
	"github.com/lull-go/lull/supervisor"
)

// queue is a new queue, with a runtime of its own that publishes to it.
type queue struct {
	url       string
	aws       aws.Config
	client    *sqs.Client
	publisher *producer.Producer
}

func newQueue(t testing.TB, cfg aws.Config, fifo bool) *queue {
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	q := &queue{aws: cfg, client: sqs.NewFromConfig(awsclient.Own(root, cfg))}
	create := &sqs.CreateQueueInput{QueueName: aws.String(servers.Name())}
	if fifo {
		*create.QueueName += ".fifo"
		create.Attributes = map[string]string{"FifoQueue": "true"}
	}
	created, err := q.client.CreateQueue(context.Background(), create)
	require.NoError(t, err)
	q.url = *created.QueueUrl
	q.publisher = sqsproducer.New(root, sqsproducer.Config{Client: q.client, Queue: *create.QueueName, Senders: 1})
	require.NoError(t, root.Start(context.Background()))
	t.Cleanup(func() { stop(t, root) })
	return q
}

func stop(t testing.TB, root *supervisor.Root) {
	_, err := root.Stop(context.Background())
	require.NoError(t, err)
}

func (q *queue) publish(ctx context.Context, messages []producer.Message) (err error) {
	results := make(chan error, len(messages))
	for _, m := range messages {
		if err := q.publisher.Submit(ctx, m, func(err error) { results <- err }); err != nil {
			return err
		}
	}
	for range messages {
		err = errors.Join(err, <-results)
	}
	return err
}

func (q *queue) attach(root *supervisor.Root, route intake.Route, cfg intake.Config) {
	sqsintake.New(root, sqsintake.Config{
		Client: sqs.NewFromConfig(awsclient.Own(root, q.aws)), Queue: q.url, Visibility: 3 * time.Second, Wait: time.Second, Intake: cfg,
	}, route)
}

// consume starts a service that tells of each record as its handler begins.
func (q *queue) consume(t *testing.T, seen chan<- actors.Origin, takes time.Duration) *supervisor.Root {
	root := supervisor.New(supervisor.Config{})
	kind := actors.New(root, "witness", func(string) actors.Func[struct{}, struct{}] {
		return func(ctx context.Context, none struct{}) (struct{}, error) {
			origin, _ := actors.OriginOf(ctx)
			seen <- origin
			time.Sleep(takes)
			return none, nil
		}
	}, actors.Config{})
	q.attach(root, intake.To(kind, func(*intake.Record) (none struct{}, _ error) { return none, nil }), intake.Config{})
	require.NoError(t, root.Start(context.Background()))
	t.Cleanup(func() { stop(t, root) })
	return root
}

func next(t *testing.T, seen <-chan actors.Origin) actors.Origin {
	select {
	case origin := <-seen:
		return origin
	case <-time.After(30 * time.Second):
		require.FailNow(t, "no message came")
		return actors.Origin{}
	}
}

// moto returns a configuration whose sends and deletes take turns. Moto rewrites a queue's list of
// messages with no lock, so a delete that overlaps another change can undo it.
func moto(t *testing.T) aws.Config {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	var turn sync.Mutex
	inTurn := middleware.InitializeMiddlewareFunc("turn",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			switch in.Parameters.(type) {
			case *sqs.SendMessageBatchInput, *sqs.DeleteMessageBatchInput:
				turn.Lock()
				defer turn.Unlock()
			}
			return next.HandleInitialize(ctx, in)
		})
	cfg := servers.Moto(t).Config
	cfg.APIOptions = append(cfg.APIOptions, func(stack *middleware.Stack) error { return stack.Initialize.Add(inTurn, middleware.Before) })
	return cfg
}

func TestConformance(t *testing.T) {
	cfg := moto(t)
	intaketest.Run(t, intaketest.Harness{
		Durable: true, Keyless: true, Traffic: 40, Redelivery: 5 * time.Second,
		NewTopic: func(t testing.TB) intaketest.Topic {
			q := newQueue(t, cfg, true)
			return intaketest.Topic{Publish: q.publish, Attach: q.attach}
		},
	})
}

func TestMessages(t *testing.T) {
	cfg, ctx := moto(t), context.Background()

	for _, fifo := range []bool{true, false} {
		t.Run("WhatSQSCannotCarryIsRestored/fifo="+strconv.FormatBool(fifo), func(t *testing.T) {
			q, seen := newQueue(t, cfg, fifo), make(chan actors.Origin, 1)
			q.consume(t, seen, 0)
			letter := actors.DeadLetter{Error: "broken", Origin: actors.Origin{
				ID: "7", Key: "Zürich \x00", Payload: []byte{0, 0xff},
				Headers: []actors.Header{{Name: "AWS.a b", Value: []byte("x")}, {Name: "empty", Value: []byte{}}},
			}}
			for i := range 12 {
				letter.Headers = append(letter.Headers, actors.Header{Name: "h" + strconv.Itoa(i), Value: []byte{byte(i)}})
			}
			require.NoError(t, q.publisher.DeadLetters().Put(ctx, letter))
			got := next(t, seen)
			require.Equal(t, []any{letter.ID, letter.Key, letter.Payload}, []any{got.ID, got.Key, got.Payload})
			require.Subset(t, got.Headers, letter.Headers)
			require.Contains(t, got.Header(producer.DeadLetterHeader), "broken")
		})
	}

	t.Run("AnotherClientsMessageIsHandled", func(t *testing.T) {
		q, seen := newQueue(t, cfg, true), make(chan actors.Origin, 1)
		sent, err := q.client.SendMessage(ctx, &sqs.SendMessageInput{
			QueueUrl: &q.url, MessageBody: aws.String("hello"), MessageGroupId: aws.String("alice"), MessageDeduplicationId: aws.String("1"),
			MessageAttributes: map[string]types.MessageAttributeValue{"count": {DataType: aws.String("Number"), StringValue: aws.String("3")}},
		})
		require.NoError(t, err)
		q.consume(t, seen, 0)
		got := next(t, seen)
		require.Equal(t, []string{"alice", "hello", "3"}, []string{got.Key, string(got.Payload), got.Header("count")})
		require.Contains(t, got.Source, *sent.MessageId)
	})

	t.Run("MessagesThatWaitPastTheirVisibilityRunOnceBesideASecondConsumer", func(t *testing.T) {
		q, seen := newQueue(t, cfg, true), make(chan actors.Origin, 64)
		var messages []producer.Message
		for i := range 6 {
			messages = append(messages, producer.Message{Key: "a", Value: []byte(strconv.Itoa(i))})
		}
		require.NoError(t, q.publish(ctx, messages))
		one := q.consume(t, seen, time.Second)
		require.Equal(t, messages[0].Value, next(t, seen).Payload)
		two := q.consume(t, seen, time.Second)
		for _, m := range messages[1:] {
			require.Equal(t, m.Value, next(t, seen).Payload)
		}
		var stops sync.WaitGroup
		stops.Go(func() { _, _ = two.Stop(ctx) }) // its clean-up checks the result
		stop(t, one)
		stops.Wait()
		require.Empty(t, seen)
	})

	t.Run("AMissingQueueFailsStartUp", func(t *testing.T) {
		root := supervisor.New(supervisor.Config{})
		sqsproducer.New(root, sqsproducer.Config{Client: sqs.NewFromConfig(awsclient.Own(root, cfg)), Queue: "missing"})
		var missing *types.QueueDoesNotExist
		require.ErrorAs(t, root.Start(ctx), &missing)
	})
}
