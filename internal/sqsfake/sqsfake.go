// Package sqsfake is one SQS queue in memory, for tests under synctest. It fails the test when a
// request breaks one of the documented limits of SQS.
package sqsfake

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"

	"github.com/lull-go/lull/internal/pause"
)

// Op is a sort of request.
type Op string

// The requests that are counted, and can be made to fail.
const (
	Send    Op = "send"
	Receive Op = "receive"
	Delete  Op = "delete"
	Change  Op = "change"
)

// Queue is a queue and its client. Set its fields before the first request.
type Queue struct {
	// Latency is how long a request takes to arrive, and how long its answer takes.
	Latency time.Duration
	// Request runs as a request arrives. An error fails it whole.
	Request func(ctx context.Context, op Op) error
	// Entry returns the code with which to fail an entry of a batch, or "". It runs under the lock.
	Entry func(op Op, body string) string

	t    testing.TB
	name string

	mu       sync.Mutex
	changed  chan struct{}
	messages []*Message
	handles  map[string]*Message
	seen     map[string]bool // de-duplication ids
	batches  map[Op][][]string
}

// Message is a message as the queue keeps it.
type Message struct {
	types.SendMessageBatchRequestEntry
	Receives    int
	HiddenUntil time.Time

	id, handle string
	sent       time.Time
}

// New returns an empty queue, which is FIFO if its name says so.
func New(t testing.TB, name string) *Queue {
	return &Queue{
		t: t, name: name, changed: make(chan struct{}),
		handles: map[string]*Message{}, seen: map[string]bool{}, batches: map[Op][][]string{},
	}
}

// URL returns the queue's URL.
func (q *Queue) URL() string { return "http://127.0.0.1/000000000000/" + q.name }

func (q *Queue) fifo() bool { return strings.HasSuffix(q.name, ".fifo") }

// Put stores entries as they are, at once and uncounted.
func (q *Queue) Put(entries ...types.SendMessageBatchRequestEntry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range entries {
		q.store(e)
	}
}

func (q *Queue) store(e types.SendMessageBatchRequestEntry) {
	if id := e.MessageDeduplicationId; id != nil {
		if q.seen[*id] {
			return
		}
		q.seen[*id] = true
	}
	q.messages = append(q.messages, &Message{SendMessageBatchRequestEntry: e, id: rand.Text(), sent: time.Now()})
	q.wake()
}

func (q *Queue) wake() {
	close(q.changed)
	q.changed = make(chan struct{})
}

// Reveal makes every message visible before its time.
func (q *Queue) Reveal() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range q.messages {
		m.HiddenUntil = time.Time{}
	}
	q.wake()
}

// Messages returns what has not been deleted, oldest first.
func (q *Queue) Messages() (messages []Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range q.messages {
		messages = append(messages, *m)
	}
	return messages
}

// Batches returns, for each request of a sort that was served, the bodies that it concerned.
func (q *Queue) Batches(op Op) [][]string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.batches[op])
}

// GetQueueUrl knows one queue.
func (q *Queue) GetQueueUrl(_ context.Context, in *sqs.GetQueueUrlInput, _ ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error) { //nolint:revive // the SDK's name
	if *in.QueueName != q.name {
		return nil, &types.QueueDoesNotExist{}
	}
	return &sqs.GetQueueUrlOutput{QueueUrl: aws.String(q.URL())}, nil
}

// GetQueueAttributes knows one queue, and none of its attributes.
func (q *Queue) GetQueueAttributes(_ context.Context, in *sqs.GetQueueAttributesInput, _ ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error) {
	if *in.QueueUrl != q.URL() {
		return nil, &types.QueueDoesNotExist{}
	}
	return &sqs.GetQueueAttributesOutput{}, nil
}

// ReceiveMessage is a long poll. One that is cancelled while its answer travels has taken messages.
func (q *Queue) ReceiveMessage(ctx context.Context, in *sqs.ReceiveMessageInput, _ ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error) {
	q.checkReceive(in)
	if err := q.arrive(ctx, Receive, in.QueueUrl); err != nil {
		return nil, err
	}
	end := time.Now().Add(time.Duration(in.WaitTimeSeconds) * time.Second)
	for {
		taken, changed, next := q.take(in, end)
		if changed == nil {
			return &sqs.ReceiveMessageOutput{Messages: taken}, q.travel(ctx)
		}
		select {
		case <-changed:
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// take ends a poll, or else returns what it should wait for: a change, or the time next.
func (q *Queue) take(in *sqs.ReceiveMessageInput, end time.Time) (taken []types.Message, changed chan struct{}, next time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, next, locked := time.Now(), end, map[string]bool{}
	for _, m := range q.messages {
		if m.HiddenUntil.After(now) {
			locked[aws.ToString(m.MessageGroupId)] = q.fifo()
			next = slices.MinFunc([]time.Time{next, m.HiddenUntil}, time.Time.Compare)
		}
	}
	var bodies []string
	for _, m := range q.messages {
		if len(taken) == int(in.MaxNumberOfMessages) {
			break
		}
		if m.HiddenUntil.After(now) || locked[aws.ToString(m.MessageGroupId)] {
			continue
		}
		m.Receives++
		m.handle, m.HiddenUntil = rand.Text(), now.Add(time.Duration(in.VisibilityTimeout)*time.Second)
		q.handles[m.handle] = m
		bodies = append(bodies, *m.MessageBody)
		taken = append(taken, types.Message{
			MessageId: &m.id, ReceiptHandle: aws.String(m.handle), Body: m.MessageBody, MessageAttributes: m.MessageAttributes,
			Attributes: map[string]string{"SentTimestamp": strconv.FormatInt(m.sent.UnixMilli(), 10), "MessageGroupId": aws.ToString(m.MessageGroupId)},
		})
	}
	if len(taken) == 0 && now.Before(end) {
		return nil, q.changed, next
	}
	q.batches[Receive] = append(q.batches[Receive], bodies)
	return taken, nil, next
}

func (q *Queue) arrive(ctx context.Context, op Op, url *string) error {
	assert.Equal(q.t, q.URL(), *url)
	if err := q.travel(ctx); err != nil || q.Request == nil {
		return err
	}
	return q.Request(ctx, op)
}

func (q *Queue) travel(ctx context.Context) error {
	_ = pause.For(ctx, q.Latency)
	return ctx.Err()
}
