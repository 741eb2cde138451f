// Package fakebroker is a durable queue in memory, for the tests of intakes.
package fakebroker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/resources/producer"
)

// Queue keeps each record until it is acknowledged. It has one reader at a time, and each new one
// begins at the oldest record that is left.
type Queue struct {
	// Grouped holds a key's later records back while an earlier one is out, as an SQS FIFO queue does.
	Grouped bool

	mu      sync.Mutex
	left    []intake.Record
	next    int64
	changed chan struct{}
}

// Publish appends messages.
func (q *Queue) Publish(_ context.Context, messages []producer.Message) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range messages {
		q.left = append(q.left, intake.Record{Key: m.Key, Value: m.Value, Headers: m.Headers, Time: time.Now(), Stream: "fake", Offset: q.next})
		q.next++
	}
	q.announce()
	return nil
}

func (q *Queue) announce() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// Remove acknowledges the records that match.
func (q *Queue) Remove(match func(intake.Record) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.left = slices.DeleteFunc(q.left, match)
	q.announce()
}

// Left returns the offsets of the records that have not been acknowledged.
func (q *Queue) Left() (offsets []int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.left {
		offsets = append(offsets, r.Offset)
	}
	return offsets
}

// Traits describes a durable source.
func (*Queue) Traits() intake.Traits { return intake.Traits{Name: "fake", Durable: true} }

// Open has nothing to open.
func (*Queue) Open(context.Context) error { return nil }

// Serve reads the queue for one term.
func (q *Queue) Serve(ctx context.Context, feed *intake.Feed) error {
	feed.Consume(ctx, "fake", q.Reader())
	return nil
}

// Reader begins a term.
func (q *Queue) Reader() intake.Reader { return &reader{q, map[int64]bool{}} }

type reader struct {
	*Queue
	fetched map[int64]bool
}

func (r *reader) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	for {
		records, changed := r.take(room.Records)
		if len(records) > 0 {
			return records, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, nil
		}
	}
}

func (r *reader) take(most int) (records []intake.Record, changed <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	out := map[string]bool{}
	for _, record := range r.left {
		if r.fetched[record.Offset] {
			out[record.Key] = r.Grouped && record.Key != ""
		} else if !out[record.Key] && len(records) < most {
			r.fetched[record.Offset] = true
			records = append(records, record)
		}
	}
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return records, r.changed
}

func (r *reader) Settle(_ context.Context, batch *intake.Batch) error {
	done := map[int64]bool{}
	for _, record := range batch.Done {
		done[record.Offset] = true
	}
	r.Remove(func(record intake.Record) bool { return done[record.Offset] })
	return nil
}
