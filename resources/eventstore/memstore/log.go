package memstore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/lull-go/lull/resources/eventstore"
)

type logged struct {
	stream *stream
	seq    int64
}

type subscription struct {
	checkpoint eventstore.Position
	owner      string
	until      time.Time
	timers     map[string]eventstore.Timer
}

func position(entries int) eventstore.Position {
	if entries == 0 {
		return ""
	}
	return eventstore.Position(fmt.Sprintf("%016x", entries))
}

// ReadLog implements [eventstore.Log].
func (d *Database) ReadLog(_ context.Context, after eventstore.Position, limit int) ([]eventstore.Entry, error) {
	skip, err := strconv.ParseUint(cmp.Or(string(after), "0"), 16, 63)
	if err != nil {
		return nil, fmt.Errorf("%q is not a position in this log", after)
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	var entries []eventstore.Entry
	for i, l := range page(d.log, int64(skip), limit) {
		entries = append(entries, eventstore.Entry{Position: position(int(skip) + i + 1), Stream: l.stream.name, Record: l.stream.records[l.seq-1]})
	}
	return entries, nil
}

// Head implements [eventstore.Log].
func (d *Database) Head(context.Context) (eventstore.Position, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return position(len(d.log)), nil
}

// lock locks the database and returns a subscription.
func (d *Database) lock(name string) *subscription {
	d.mu.Lock()
	if d.subscriptions[name] == nil {
		if d.subscriptions == nil {
			d.subscriptions = map[string]*subscription{}
		}
		d.subscriptions[name] = &subscription{timers: map[string]eventstore.Timer{}}
	}
	return d.subscriptions[name]
}

// Claim implements [eventstore.Log].
func (d *Database) Claim(_ context.Context, name, owner string, term time.Duration) (eventstore.Position, error) {
	s := d.lock(name)
	defer d.mu.Unlock()
	if s.owner != owner && time.Now().Before(s.until) {
		return "", eventstore.ErrClaimed
	}
	s.owner, s.until = owner, time.Now().Add(term)
	return s.checkpoint, nil
}

// SaveCheckpoint implements [eventstore.Log].
func (d *Database) SaveCheckpoint(_ context.Context, name, owner string, at eventstore.Position) error {
	s := d.lock(name)
	defer d.mu.Unlock()
	if s.owner != owner || owner == "" {
		return eventstore.ErrClaimed
	}
	s.checkpoint = at
	return nil
}

// Checkpoint implements [eventstore.Log].
func (d *Database) Checkpoint(_ context.Context, name string) (eventstore.Position, error) {
	s := d.lock(name)
	defer d.mu.Unlock()
	return s.checkpoint, nil
}

// Rewind implements [eventstore.Log].
func (d *Database) Rewind(_ context.Context, name string) error {
	s := d.lock(name)
	defer d.mu.Unlock()
	s.checkpoint, s.owner = "", ""
	return nil
}

// SetTimer implements [eventstore.Log].
func (d *Database) SetTimer(_ context.Context, name string, timer eventstore.Timer) error {
	s := d.lock(name)
	defer d.mu.Unlock()
	timer.Due = timer.Due.Truncate(time.Millisecond)
	s.timers[timer.ID] = timer
	return nil
}

// DeleteTimer implements [eventstore.Log].
func (d *Database) DeleteTimer(_ context.Context, name, id string) error {
	s := d.lock(name)
	defer d.mu.Unlock()
	delete(s.timers, id)
	return nil
}

// Timers implements [eventstore.Log].
func (d *Database) Timers(_ context.Context, name string, limit int) ([]eventstore.Timer, error) {
	s := d.lock(name)
	defer d.mu.Unlock()
	timers := slices.SortedFunc(maps.Values(s.timers), func(a, b eventstore.Timer) int { return a.Due.Compare(b.Due) })
	return page(timers, 0, limit), nil
}
