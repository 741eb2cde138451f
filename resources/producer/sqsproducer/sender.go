package sqsproducer

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/internal/sqswire"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor/policy"
)

// attempts bounds the tries of an entry that SQS fails alone. The SDK retries only whole requests.
const attempts = 3

var backoff = policy.Backoff{Min: 50 * time.Millisecond, Max: time.Second, Factor: 4}

type sender struct {
	client Client
	queue  sqswire.Queue
	url    string // set during start-up
}

// entry is an encoded message and the place for its result.
type entry struct {
	types.SendMessageBatchRequestEntry
	result *error
}

// write may need several requests for a batch, because encoding makes messages larger.
func (s *sender) write(ctx context.Context, batch []producer.Message, results []error) error {
	var request []entry
	bytes := 0
	for i, m := range batch {
		e := entry{s.queue.Encode(m), &results[i]}
		size := sqswire.Size(e.SendMessageBatchRequestEntry)
		if size > sqswire.MaxBytes {
			s.fail(e, resources.ErrNotWritten,
				fmt.Errorf("%w: the encoded message has %d bytes and SQS takes %d", resources.ErrTooLarge, size, sqswire.MaxBytes))
			continue
		}
		if bytes += size; bytes > sqswire.MaxBytes {
			s.deliver(ctx, request)
			request, bytes = nil, size
		}
		request = append(request, e)
	}
	s.deliver(ctx, request)
	return nil
}

func (s *sender) deliver(ctx context.Context, entries []entry) {
	for attempt := 1; len(entries) > 0; attempt++ {
		if entries = s.send(ctx, entries); len(entries) == 0 || attempt == attempts {
			return
		}
		if pause.For(ctx, backoff.Delay(attempt, rand.Float64())) != nil {
			return
		}
	}
}

// send makes one request and sets its entries' results. It returns those that may be sent again.
func (s *sender) send(ctx context.Context, entries []entry) (again []entry) {
	request := &sqs.SendMessageBatchInput{QueueUrl: &s.url}
	for i, e := range entries {
		e.Id = sqswire.EntryID(i)
		request.Entries = append(request.Entries, e.SendMessageBatchRequestEntry)
	}
	response, err := s.client.SendMessageBatch(ctx, request)
	if err != nil {
		for _, e := range entries {
			switch {
			case !invalid(err):
				s.fail(e, resources.ErrOutcomeUnknown, err)
			case len(entries) == 1:
				s.fail(e, resources.ErrNotWritten, policy.Malformed(err))
			default: // one message has spoiled the request, and SQS does not say which
				s.deliver(ctx, []entry{e})
			}
		}
		return nil
	}

	overtaken := map[string]bool{} // groups in which a later message has been stored
	for i, err := range slices.Backward(sqswire.Results(len(entries), response.Failed)) {
		switch e := entries[i]; {
		case err == nil:
			if *e.result = nil; e.MessageGroupId != nil {
				overtaken[*e.MessageGroupId] = true
			}
		case invalid(err):
			s.fail(e, resources.ErrNotWritten, policy.Malformed(err))
		default:
			s.fail(e, resources.ErrNotWritten, err)
			if e.MessageGroupId == nil || !overtaken[*e.MessageGroupId] {
				again = append(again, e)
			}
		}
	}
	slices.Reverse(again)
	return again
}

func (s *sender) fail(e entry, fate, cause error) {
	*e.result = fmt.Errorf("send to the queue %s: %w: %w", s.queue.Name(), fate, cause)
}

// invalid reports whether SQS has refused a message for what it is, such as larger than the queue's
// own limit. The fault that SQS assigns will not do: it also blames the sender for throttling.
func invalid(err error) bool {
	return sqswire.HasCode(err, "InvalidParameterValue", "InvalidMessageContents", "BatchRequestTooLong")
}
