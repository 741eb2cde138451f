package storebench

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources/eventstore"
)

// table is how the peers use a database: with a round trip for each call, and no batch writer.
type table interface {
	// load returns a key's snapshot, if it has one, and the records after it.
	load(ctx context.Context, key string) (eventstore.Snapshot, []eventstore.Record, error)
	// insert is durable, and fails if the key has that number or request id already.
	insert(ctx context.Context, key string, r eventstore.Record) error
	saveSnapshot(ctx context.Context, key string, seq int64, body []byte) error
	close() error
}

// snapshotEvery weighs the tail that each command reads against the writes that shorten it.
const snapshotEvery = 32

// row is the body of a peer's record.
type row struct {
	Time   int64
	Events []deposited
}

// directService keeps no state. With the key's lock held and the table's constraints to fence other
// processes, its reads need be no part of the write's transaction, which is faster.
type directService struct {
	table
	locks sync.Map // from key to *sync.Mutex
}

func (d *directService) deposit(ctx context.Context, key, requestID string, command deposit) (int64, error) {
	entry, ok := d.locks.Load(key)
	if !ok {
		entry, _ = d.locks.LoadOrStore(key, new(sync.Mutex))
	}
	lock := entry.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()

	state, seq, err := d.restore(ctx, key)
	if err != nil {
		return 0, err
	}
	events, err := decide(aggregate.Meta{}, state, command)
	if err != nil {
		return 0, err
	}
	if err := d.write(ctx, key, seq+1, requestID, events); err != nil {
		return 0, err
	}
	for _, e := range events {
		state = evolve(state, e)
	}
	if seq++; seq%snapshotEvery != 0 {
		return state.Balance, nil
	}
	body, err := json.Marshal(state)
	if err != nil {
		return 0, err
	}
	return state.Balance, d.saveSnapshot(ctx, key, seq, body)
}

func (d *directService) write(ctx context.Context, key string, seq int64, requestID string, events []deposited) error {
	body, err := json.Marshal(row{time.Now().UnixMicro(), events})
	if err != nil {
		return err
	}
	return d.insert(ctx, key, eventstore.Record{Seq: seq, RequestID: requestID, Body: body})
}

func (d *directService) restore(ctx context.Context, key string) (state account, seq int64, _ error) {
	snapshot, tail, err := d.load(ctx, key)
	if err == nil && snapshot.Seq > 0 {
		err = json.Unmarshal(snapshot.Body, &state)
	}
	var r row
	for i := 0; err == nil && i < len(tail); i++ {
		err = json.Unmarshal(tail[i].Body, &r)
		for _, e := range r.Events {
			state = evolve(state, e)
		}
	}
	return state, snapshot.Seq + int64(len(tail)), err
}

func (d *directService) stored(ctx context.Context, key string) (int64, error) {
	state, _, err := d.restore(ctx, key)
	return state.Balance, err
}

// bareService only appends. It serves one caller and one key.
type bareService struct {
	directService
	seq int64
}

func (b *bareService) deposit(ctx context.Context, key, requestID string, d deposit) (int64, error) {
	b.seq++
	return b.seq, b.write(ctx, key, b.seq, requestID, []deposited{deposited(d)})
}

// driverTable is a table on a store's own driver.
type driverTable struct{ driver eventstore.Driver }

func (t driverTable) load(ctx context.Context, key string) (eventstore.Snapshot, []eventstore.Record, error) {
	snapshot, err := t.driver.LoadSnapshot(ctx, eventstore.Stream{Key: key})
	if err != nil {
		return snapshot, nil, err
	}
	tail, err := t.driver.Load(ctx, eventstore.Stream{Key: key}, snapshot.Seq, math.MaxInt32)
	return snapshot, tail, err
}

func (t driverTable) insert(ctx context.Context, key string, r eventstore.Record) error {
	results := []error{nil}
	err := t.driver.Append(ctx, []eventstore.Append{{Stream: eventstore.Stream{Key: key}, Records: []eventstore.Record{r}}}, results)
	return cmp.Or(err, results[0])
}

func (t driverTable) saveSnapshot(ctx context.Context, key string, seq int64, body []byte) error {
	return t.driver.SaveSnapshots(ctx, []eventstore.Snapshot{{Stream: eventstore.Stream{Key: key}, Seq: seq, Body: body}})
}

func (driverTable) close() error { return nil }
