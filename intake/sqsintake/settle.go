package sqsintake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/sqswire"
)

// batchCall is a request about up to ten messages. It returns the entries that failed.
type batchCall func(ctx context.Context, handles []string) ([]types.BatchResultErrorEntry, error)

// Settle leaves in the batch only the entries that failed and may yet succeed.
func (r *reader) Settle(ctx context.Context, batch *intake.Batch) error {
	deleteErr := r.settle(ctx, &batch.Done, r.delete)
	if len(batch.Back)+len(batch.Interrupted) == 0 {
		return deleteErr
	}
	r.changing <- struct{}{}
	defer func() { <-r.changing }()
	r.keepOurs(&batch.Back, true)
	r.keepOurs(&batch.Interrupted, r.cfg.ReleaseInterrupted)
	return cmp.Or(deleteErr, r.settle(ctx, &batch.Interrupted, r.hideFor(r.cfg.ReleaseDelay)), r.settle(ctx, &batch.Back, r.hideFor(0)))
}

// keepOurs forgets the records that need no release. One that has lapsed may be another consumer's.
func (r *reader) keepOurs(records *[]*intake.Record, release bool) {
	*records = slices.DeleteFunc(*records, func(record *intake.Record) bool {
		if r.leave(record.Handle) && release {
			return false
		}
		r.forget(record.Handle)
		return true
	})
}

func (r *reader) settle(ctx context.Context, records *[]*intake.Record, call batchCall) (failure error) {
	handles := make([]string, len(*records))
	for i, record := range *records {
		handles[i] = record.Handle
	}
	left, lapsed := (*records)[:0], 0
	for i, err := range r.inBatches(ctx, handles, call) {
		if err != nil && !gone(err) {
			left, failure = append(left, (*records)[i]), err
			continue
		}
		if r.forget(handles[i]); err != nil {
			lapsed++
		}
	}
	if *records = left; lapsed > 0 {
		r.logger.Warn("messages were settled after their visibility had lapsed, and may be delivered again", "count", lapsed)
	}
	return failure
}

// releaseStragglers releases what was taken by polls that were open between two calls of Fetch when
// fetching ended.
func (r *reader) releaseStragglers(ctx context.Context) {
	var batch intake.Batch
	for _, record := range r.collect() {
		batch.Back = append(batch.Back, &record)
	}
	const attempts = 3
	var err error
	for range attempts {
		if err = r.Settle(ctx, &batch); err == nil {
			return
		}
	}
	r.logger.Warn("messages were not released, and stay hidden until their visibility ends", "count", len(batch.Back), "error", err)
}

// keepHidden extends each message once half of its visibility is left, which leaves time to try
// twice more.
func (r *reader) keepHidden(ctx context.Context) {
	ticker := time.NewTicker(r.cfg.Visibility / 6)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := r.extend(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			r.logger.Warn("the visibility of messages was not extended", "error", err)
		}
		failing = err != nil
	}
}

func (r *reader) extend(ctx context.Context) (failure error) {
	r.changing <- struct{}{}
	defer func() { <-r.changing }()
	handles := r.due(r.cfg.Visibility / 2)
	until := time.Now().Add(r.cfg.Visibility)
	ctx, cancel := context.WithTimeout(ctx, max(r.cfg.Visibility/4, time.Second))
	defer cancel()
	for i, err := range r.inBatches(ctx, handles, r.hideFor(r.cfg.Visibility)) {
		switch {
		case err == nil:
			r.extended(handles[i], until)
		case gone(err):
			r.extended(handles[i], time.Time{})
		default:
			failure = err
		}
	}
	return failure
}

// inBatches makes a call for every ten handles, several at once, and returns each handle's error.
func (r *reader) inBatches(ctx context.Context, handles []string, call batchCall) []error {
	results := make([]error, len(handles))
	var calls errgroup.Group
	calls.SetLimit(max(2*r.cfg.Receivers, 16))
	for from := 0; from < len(handles); from += sqswire.MaxEntries {
		chunk := handles[from:min(from+sqswire.MaxEntries, len(handles))]
		calls.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			var failed []types.BatchResultErrorEntry
			err := guard.Call(func() (err error) {
				failed, err = call(ctx, r.latest(chunk))
				return err
			})
			for i, own := range sqswire.Results(len(chunk), failed) {
				if results[from+i] = err; own != nil {
					results[from+i] = entryError{own}
				}
			}
			return nil
		})
	}
	_ = calls.Wait() // the errors are in results
	return results
}

// entryError is the failure of one entry, as opposed to that of its whole request.
type entryError struct{ error }

// gone reports whether SQS has said that a receipt handle is of no more use.
func gone(err error) bool {
	entry, ok := errors.AsType[entryError](err)
	return ok && sqswire.HasCode(entry.error, "ReceiptHandleIsInvalid", "MessageNotInflight", "InvalidParameterValue")
}

func (r *reader) delete(ctx context.Context, handles []string) ([]types.BatchResultErrorEntry, error) {
	request := &sqs.DeleteMessageBatchInput{QueueUrl: &r.url}
	for i := range handles {
		request.Entries = append(request.Entries, types.DeleteMessageBatchRequestEntry{Id: sqswire.EntryID(i), ReceiptHandle: &handles[i]})
	}
	response, err := r.cfg.Client.DeleteMessageBatch(ctx, request)
	if err != nil {
		return nil, err
	}
	return response.Failed, nil
}

func (r *reader) hideFor(d time.Duration) batchCall {
	return func(ctx context.Context, handles []string) ([]types.BatchResultErrorEntry, error) {
		request := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &r.url}
		for i := range handles {
			request.Entries = append(request.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
				Id: sqswire.EntryID(i), ReceiptHandle: &handles[i], VisibilityTimeout: seconds(d),
			})
		}
		response, err := r.cfg.Client.ChangeMessageVisibilityBatch(ctx, request)
		if err != nil {
			return nil, err
		}
		return response.Failed, nil
	}
}
