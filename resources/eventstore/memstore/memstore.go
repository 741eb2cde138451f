// Package memstore is an event store in memory, for tests and examples. Nothing in it survives
// the process.
package memstore

import (
	"context"
	"slices"
	"sync"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// New returns an empty store.
func New(root *supervisor.Root) eventstore.LogStore { return new(Database).Open(root) }

// Database holds the data, so that it can outlive a runtime or be shared by several. The zero
// value is empty. It is an [eventstore.LogDriver].
type Database struct {
	mu            sync.RWMutex
	streams       map[eventstore.Stream]*stream
	log           []logged
	subscriptions map[string]*subscription
}

type stream struct {
	name     eventstore.Stream
	records  []eventstore.Record
	requests map[string]int64 // to record numbers
	snapshot eventstore.Snapshot
}

// Open returns a store on the database.
func (d *Database) Open(root *supervisor.Root) eventstore.LogStore {
	return eventstore.NewWithLog(root, "memory", d, eventstore.Limits{})
}

func (d *Database) stream(name eventstore.Stream) *stream {
	s := d.streams[name]
	if s == nil {
		if d.streams == nil {
			d.streams = map[eventstore.Stream]*stream{}
		}
		s = &stream{name: name, requests: map[string]int64{}}
		d.streams[name] = s
	}
	return s
}

// Append implements [eventstore.Driver].
func (d *Database) Append(_ context.Context, batch []eventstore.Append, results []error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, a := range batch {
		s := d.stream(a.Stream)
		repeats := slices.ContainsFunc(a.Records, func(r eventstore.Record) bool { return s.requests[r.RequestID] != 0 })
		if repeats || a.Records[0].Seq != int64(len(s.records))+1 {
			results[i] = eventstore.ErrConflict
			continue
		}
		for _, r := range a.Records {
			s.records, s.requests[r.RequestID] = append(s.records, r), r.Seq
			d.log = append(d.log, logged{s, r.Seq})
		}
	}
	return nil
}

// Load implements [eventstore.Driver].
func (d *Database) Load(_ context.Context, name eventstore.Stream, after int64, limit int) ([]eventstore.Record, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if s := d.streams[name]; s != nil {
		return slices.Clone(page(s.records, after, limit)), nil
	}
	return nil, nil
}

// Find implements [eventstore.Driver].
func (d *Database) Find(_ context.Context, name eventstore.Stream, requestIDs []string) (found []eventstore.Record, _ error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	s := d.streams[name]
	for _, id := range requestIDs {
		if s != nil && s.requests[id] != 0 {
			found = append(found, s.records[s.requests[id]-1])
		}
	}
	return found, nil
}

// SaveSnapshots implements [eventstore.SnapshotDriver].
func (d *Database) SaveSnapshots(_ context.Context, snapshots []eventstore.Snapshot) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, snapshot := range snapshots {
		if s := d.stream(snapshot.Stream); snapshot.Seq >= s.snapshot.Seq {
			s.snapshot = snapshot
		}
	}
	return nil
}

// LoadSnapshot implements [eventstore.SnapshotDriver].
func (d *Database) LoadSnapshot(_ context.Context, name eventstore.Stream) (eventstore.Snapshot, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if s := d.streams[name]; s != nil {
		return s.snapshot, nil
	}
	return eventstore.Snapshot{}, nil
}

func page[T any](all []T, after int64, limit int) []T {
	rest := all[min(after, int64(len(all))):]
	return rest[:min(limit, len(rest))]
}
