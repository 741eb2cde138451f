package kafkaintake

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/fetch"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/kafkaclient"
)

const (
	pollWait = 500 * time.Millisecond
	// A fetch asks for the room that is left, within these bounds.
	leastFetch, mostFetch = 64 << 10, 1 << 20
	// handful is how many records are decoded at a time: few enough to stay in the cache.
	handful = 512
)

// partition reads one partition for one generation.
type partition struct {
	*generation
	topic string
	index int32
	name  string

	// Fetch's own.
	page    *page
	decoded []intake.Record // the space behind waiting
	waiting []intake.Record // decoded, and not yet in the ledger

	done []int64 // Settle's own

	highWatermark atomic.Int64
	polled        atomic.Bool   // since refreshLag last looked
	settled       chan struct{} // wakes a Fetch that waits for the ledger

	mu       sync.Mutex
	ledger   *ledger // nil until the commit has been read
	position int64   // the next offset to hand over; only Fetch changes it
	out      int     // records handed over and not yet settled

	committing sync.Mutex // held across a commit, so that none overtakes another
	stored     *commit    // nil if unknown
}

func newPartition(g *generation, topic string, index int32) *partition {
	p := &partition{generation: g, topic: topic, index: index, name: fmt.Sprintf("kafka %s/%d", topic, index), settled: make(chan struct{}, 1)}
	p.highWatermark.Store(-1)
	return p
}

func (p *partition) Holds(*intake.Record) bool { return p.live() }

func (p *partition) Lag() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if end := p.highWatermark.Load(); end >= 0 && p.ledger != nil {
		return max(end-p.position, 0)
	}
	return -1
}

func (p *partition) refreshLag(ctx context.Context) {
	if !p.polled.Swap(false) {
		if end, err := p.boundary(ctx, kafka.LastOffset); err == nil {
			p.highWatermark.Store(end)
		}
	}
}

func (p *partition) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	if p.ledger == nil {
		if err := p.resume(ctx); err != nil {
			return nil, err
		}
	}
	if len(p.waiting) == 0 {
		if err := p.refill(ctx, room); err != nil || len(p.waiting) == 0 {
			return nil, err
		}
	}
	records, full := p.admit()
	if full && len(records) == 0 {
		p.awaitSettled(ctx)
	}
	return records, nil
}

func (p *partition) awaitSettled(ctx context.Context) {
	select {
	case <-p.settled:
	case <-ctx.Done():
	}
}

// refill decodes some more records, if there are any.
func (p *partition) refill(ctx context.Context, room intake.Room) (err error) {
	if p.page == nil {
		if err := p.poll(ctx, room); err != nil || p.page == nil {
			return err
		}
	}
	clear(p.decoded)
	room.Records = min(room.Records, handful)
	p.decoded, err = p.page.read(p.decoded[:0], room, p.name)
	p.waiting = p.decoded
	reached := p.page.position
	if err != nil {
		p.page = nil // the fault comes again, and is reported, at the head of the next one
	}
	if len(p.waiting) > 0 {
		return nil
	}
	p.page = nil
	p.passTo(reached)
	if err != nil {
		return fmt.Errorf("read the batch at offset %d: %w", reached, err)
	}
	return p.commitIfIdle()
}

func (p *partition) poll(ctx context.Context, room intake.Room) error {
	size := int32(min(max(room.Bytes, leastFetch), mostFetch))
	answer, err := kafkaclient.Call[*fetched](ctx, p.client, pollWait+p.cfg.RequestTimeout, &rawFetch{Raw: p.client.Raw(), Request: &fetch.Request{
		ReplicaID: -1, MaxWaitTime: int32(pollWait.Milliseconds()), MinBytes: 1, MaxBytes: size, IsolationLevel: readCommitted, SessionEpoch: -1,
		Topics: []fetch.RequestTopic{{Topic: p.topic, Partitions: []fetch.RequestPartition{{
			Partition: p.index, CurrentLeaderEpoch: -1, FetchOffset: p.position, LogStartOffset: -1, PartitionMaxBytes: size,
		}}}},
	}})
	if err == nil {
		err = kafkaclient.Refusal(answer.code)
	}
	if errors.Is(err, kafka.OffsetOutOfRange) {
		return p.relocate(ctx)
	}
	if err != nil {
		return err
	}
	p.polled.Store(true)
	p.highWatermark.Store(max(answer.highWatermark, p.position))
	p.page = newPage(p.position, answer.batches, answer.aborted)
	return nil
}

// admit enters waiting records in the ledger, and returns those that no earlier owner finished.
// It stops, and reports so, before the ledger outgrows a commit's metadata.
func (p *partition) admit() (admitted []intake.Record, full bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.ledger
	budget := wordBudget(int(p.maxMetadata.Load()))
	spare := budget - l.size()
	admitted = p.waiting[:0]
	for ; len(p.waiting) > 0; p.waiting = p.waiting[1:] {
		offset := p.waiting[0].Offset
		if offset < p.position {
			continue
		}
		if p.position < l.horizon && l.pass(p.position, offset) > 0 { // compaction has removed open offsets
			spare = budget - l.size()
		}
		if offset >= l.horizon {
			if full = spare < widestStep && len(l.open) > 0; full {
				break
			}
			spare -= l.add(offset)
		} else if p.position = l.next(offset); p.position != offset {
			continue
		}
		admitted, p.position = append(admitted, p.waiting[0]), l.next(offset+1)
	}
	p.out += len(admitted)
	return admitted, full
}

// passTo moves the position over offsets that hold nothing to handle, and returns how many.
func (p *partition) passTo(offset int64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	passed := p.ledger.pass(p.position, offset)
	p.position = p.ledger.next(max(p.position, offset))
	return passed
}

// Settle leaves open whatever is handed back, for the next owner.
func (p *partition) Settle(ctx context.Context, batch *intake.Batch) error {
	p.done = p.done[:0]
	for _, r := range batch.Done { // cache misses, which overlap in a loop this plain
		p.done = append(p.done, r.Offset)
	}
	p.mu.Lock()
	p.ledger.finish(p.done)
	p.mu.Unlock()
	if err := p.commit(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.out -= len(batch.Done) + len(batch.Back) + len(batch.Interrupted)
	select {
	case p.settled <- struct{}{}:
	default:
	}
	return nil
}

func (p *partition) idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out == 0
}
