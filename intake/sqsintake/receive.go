package sqsintake

import (
	"context"
	"crypto/rand"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/internal/sqswire"
)

const (
	// callTimeout bounds a request, beyond any wait that it asks for.
	callTimeout = 10 * time.Second
	// stopGrace is how long, beyond its wait, a stop lets a long poll take.
	stopGrace = time.Second
)

// poll is the result of one ReceiveMessage.
type poll struct {
	records []intake.Record
	err     error
}

// Fetch keeps more polls open while they come back full, and returns the first to end. That keeps
// a FIFO queue's order, because SQS gives no poll a group that has a message out.
//
// Every poll asks for a full batch. If there is less room, the intake holds back the excess.
func (r *reader) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	size := min(sqswire.MaxEntries, r.cfg.Intake.MaxRecords)
	for ; ctx.Err() == nil && r.open < min(r.width, max(room.Records/size, 1)); r.open++ {
		go func() {
			var p poll
			p.err = guard.Call(func() (err error) {
				p.records, err = r.receive(ctx, size)
				return err
			})
			r.polled <- p
		}()
	}
	select {
	case p := <-r.polled:
		if r.open--; len(p.records) == size {
			r.width = min(2*r.width, r.cfg.Receivers)
		} else {
			r.width = max(r.width-1, 1)
		}
		return p.records, p.err
	case <-ctx.Done():
		return r.collect(), nil
	}
}

// collect waits for the open polls and returns what they took.
func (r *reader) collect() (records []intake.Record) {
	for ; r.open > 0; r.open-- {
		records = append(records, (<-r.polled).records...)
	}
	return records
}

// receive makes one long poll. It outlasts fetching, as a poll that is cancelled can still take
// messages, which then stay hidden.
func (r *reader) receive(fetching context.Context, size int) ([]intake.Record, error) {
	ctx, cancel := context.WithTimeout(r.patient, r.cfg.Wait+callTimeout)
	defer cancel()
	defer context.AfterFunc(fetching, func() {
		_ = pause.For(ctx, r.cfg.Wait+stopGrace)
		cancel()
	})()

	// SQS does not say when in the poll it took a message, so the time counts from the request.
	hidden := r.cfg.Wait + r.cfg.Visibility
	until := time.Now().Add(hidden)
	request := &sqs.ReceiveMessageInput{
		QueueUrl:              &r.url,
		MaxNumberOfMessages:   int32(size),
		WaitTimeSeconds:       seconds(r.cfg.Wait),
		VisibilityTimeout:     seconds(hidden),
		MessageAttributeNames: []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{
			types.MessageSystemAttributeNameSentTimestamp, types.MessageSystemAttributeNameMessageGroupId,
		},
	}
	if r.queue.FIFO() {
		request.ReceiveRequestAttemptId = aws.String(rand.Text()) // a retry by the SDK gets what a lost reply held
	}
	response, err := r.cfg.Client.ReceiveMessage(ctx, request)
	if err != nil {
		return nil, err
	}
	return r.hold(r.convert(response.Messages), until), nil
}

// convert leaves out a message that it cannot read, and the rest of its group. They come back when
// their visibility ends, until an upgrade or the queue's redrive policy deals with them.
func (r *reader) convert(messages []types.Message) []intake.Record {
	records := make([]intake.Record, 0, len(messages))
	blocked := map[string]bool{}
	for _, m := range messages {
		if blocked[sqswire.Group(m)] {
			continue
		}
		record, err := r.record(m)
		if err != nil {
			r.logger.Error("a message cannot be read, and stays in the queue", "source", record.Source(), "error", err)
			blocked[sqswire.Group(m)] = r.queue.FIFO()
			continue
		}
		records = append(records, record)
	}
	return records
}

func (r *reader) record(m types.Message) (record intake.Record, err error) {
	defer guard.Recover(&err) // of the user's Key
	decoded, err := r.queue.Decode(m)
	sent, _ := strconv.ParseInt(m.Attributes[string(types.MessageSystemAttributeNameSentTimestamp)], 10, 64)
	record = intake.Record{
		Key: decoded.Key, Value: decoded.Value, Headers: decoded.Headers, Time: time.UnixMilli(sent),
		Stream: "sqs " + r.queue.Name(), Ref: aws.ToString(m.MessageId), Handle: aws.ToString(m.ReceiptHandle),
	}
	if err == nil && r.cfg.Key != nil {
		record.Key = r.cfg.Key(&record)
	}
	return record, err
}
