package sqsfake

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// entry is one entry of a batch. apply returns the code of its failure, or "".
type entry struct {
	id    *string
	body  func() string
	apply func() string
}

// SendMessageBatch stores messages in order.
func (q *Queue) SendMessageBatch(ctx context.Context, in *sqs.SendMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error) {
	q.checkMessages(in.Entries)
	var entries []entry
	for _, e := range in.Entries {
		entries = append(entries, entry{e.Id, func() string { return *e.MessageBody }, func() string { q.store(e); return "" }})
	}
	failed, err := q.batch(ctx, Send, in.QueueUrl, entries)
	return &sqs.SendMessageBatchOutput{Failed: failed}, err
}

// DeleteMessageBatch reports success for an old receipt handle and deletes nothing, as SQS may.
func (q *Queue) DeleteMessageBatch(ctx context.Context, in *sqs.DeleteMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.DeleteMessageBatchOutput, error) {
	var entries []entry
	for _, e := range in.Entries {
		entries = append(entries, entry{e.Id, q.bodyOf(*e.ReceiptHandle), func() string {
			q.messages = slices.DeleteFunc(q.messages, func(m *Message) bool { return m.handle == *e.ReceiptHandle })
			return ""
		}})
	}
	failed, err := q.batch(ctx, Delete, in.QueueUrl, entries)
	return &sqs.DeleteMessageBatchOutput{Failed: failed}, err
}

// ChangeMessageVisibilityBatch refuses an old receipt handle, and a message that is visible.
func (q *Queue) ChangeMessageVisibilityBatch(ctx context.Context, in *sqs.ChangeMessageVisibilityBatchInput, _ ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error) {
	var entries []entry
	for _, e := range in.Entries {
		q.checkVisibility(e.VisibilityTimeout)
		entries = append(entries, entry{e.Id, q.bodyOf(*e.ReceiptHandle), func() string {
			m := q.handles[*e.ReceiptHandle]
			switch {
			case m.handle != *e.ReceiptHandle:
				return "ReceiptHandleIsInvalid"
			case !m.HiddenUntil.After(time.Now()):
				return "AWS.SimpleQueueService.MessageNotInflight"
			}
			m.HiddenUntil = time.Now().Add(time.Duration(e.VisibilityTimeout) * time.Second)
			return ""
		}})
	}
	failed, err := q.batch(ctx, Change, in.QueueUrl, entries)
	return &sqs.ChangeMessageVisibilityBatchOutput{Failed: failed}, err
}

func (q *Queue) bodyOf(handle string) func() string {
	return func() string { return *q.handles[handle].MessageBody }
}

func (q *Queue) batch(ctx context.Context, op Op, url *string, entries []entry) ([]types.BatchResultErrorEntry, error) {
	q.checkBatch(entries)
	if err := q.arrive(ctx, op, url); err != nil {
		return nil, err
	}
	return q.apply(op, entries), q.travel(ctx)
}

func (q *Queue) apply(op Op, entries []entry) (failed []types.BatchResultErrorEntry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var bodies []string
	for _, e := range entries {
		bodies = append(bodies, e.body())
		code := ""
		if q.Entry != nil {
			code = q.Entry(op, e.body())
		}
		if code == "" {
			code = e.apply()
		}
		if code != "" {
			failed = append(failed, types.BatchResultErrorEntry{Id: e.id, Code: &code})
		}
	}
	q.batches[op] = append(q.batches[op], bodies)
	q.wake()
	return failed
}
