package aggregate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/shape"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor/policy"
)

// draft is one pass over a batch: the results and records that hold if the store takes them.
type draft[S, C, E any] struct {
	batch[S, C, E]     // a copy, which keeps the original off the heap
	decided        int // calls that have their result
	records        []eventstore.Record
	bytes          int
	past           folded[S] // the state that the last repeat was shown
}

// errNoRoom ends a draft before a call that must wait for the next append.
var errNoRoom = errors.New("the append is full")

// decideAll decides as many calls as fit in one append. Its error is the next call's failure.
func (d *draft[S, C, E]) decideAll(ctx context.Context) (err error) {
	defer guard.Recover(&err)
	now := time.Now().UnixMicro()
	for ; d.decided < len(d.calls); d.decided++ {
		c := &d.calls[d.decided]
		c.Reply, c.Err = Result[S, E]{}, nil
		if c.Message.read {
			c.Reply = d.result(nil)
		} else if err := d.command(ctx, c, now); errors.Is(err, errNoRoom) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (d *draft[S, C, E]) command(ctx context.Context, c *call[S, C, E], now int64) (err error) {
	r := &c.Message
	for i := range d.records { // a repeat of a command in this very draft waits for its outcome
		if d.records[i].RequestID == r.ID {
			return errNoRoom
		}
	}
	if len(d.records) == d.kind.store.Limits().AppendRecords {
		return errNoRoom
	}
	commit := commits.Get().(*eventstore.Commit)
	defer recycle(commit)
	if commit.Fingerprint, err = r.fingerprint(); err != nil {
		return err
	}
	if first, repeat := d.stored[r.ID]; repeat {
		return d.repeat(ctx, c, first, commit.Fingerprint)
	}

	commit.UnixMicro = now
	events, rejection := d.decide(r, commit.Time())
	if isFailure(rejection) {
		return rejection
	}
	if rejection != nil {
		events, commit.Rejection = nil, rejectionTexts(rejection)
	}
	// An outcome without events is stored too if the command could be decided again: by a repeat, by
	// a retry that would put it after its sender's later ones, or by a write that may yet land.
	if len(events) > 0 || !r.anonymous || !c.Asked || d.doubt != nil {
		commit.Correlation, commit.Causation, commit.Metadata = r.Correlation, r.Causation, r.Metadata
		commit.Trace = traceparent.Of(c.Context)
		if events, err = d.apply(r.ID, commit, events); err != nil {
			return err
		}
	}
	if c.Err = actors.Reject(rejection); c.Asked {
		c.Reply = d.result(events)
	}
	return nil
}

func (d *draft[S, C, E]) decide(r *request[C], now time.Time) ([]E, error) {
	if r.Expects && r.Expected != d.version {
		return nil, fmt.Errorf("%w: it is at %d, not %d", ErrVersion, d.version, r.Expected)
	}
	return d.kind.behavior.Decide(Meta{Key: d.key, Version: d.version, Time: now, Request: r.withDefaults()}, d.state, r.Command)
}

func isFailure(err error) bool {
	return err != nil && (errors.Is(err, policy.ErrMalformed) || errors.Is(err, policy.ErrUnknownType) || errors.Is(err, policy.ErrUnavailable))
}

// apply adds a command's record to the draft and its events to the state. It returns the events for
// the caller, which share no memory with the state.
func (d *draft[S, C, E]) apply(requestID string, commit *eventstore.Commit, events []E) (_ []E, err error) {
	k := d.kind
	own, allExact := make([]E, 0, 4), true
	for _, event := range events {
		stored, exact, err := k.events.encode(event)
		if err == nil && !exact {
			event, err = k.events.reread(event, stored)
		}
		if err != nil {
			return nil, err
		}
		commit.Events, own, allExact = append(commit.Events, stored), append(own, event), allExact && exact
	}
	if !allExact {
		events = make([]E, len(own))
		for i, event := range own {
			events[i] = shape.Copy(event)
		}
	}
	commit.Version = d.version + int64(len(events))
	record := eventstore.Record{Seq: d.seq + 1, RequestID: requestID}
	if record.Body, err = commit.Encode(); err != nil {
		return nil, err
	}
	limits := k.store.Limits()
	if len(record.Body) > limits.RecordBytes {
		return nil, policy.Malformed(fmt.Errorf("%w: the command's events take %d bytes and the store's limit is %d",
			resources.ErrTooLarge, len(record.Body), limits.RecordBytes))
	}
	if d.bytes += k.stream(d.key).Size(record); d.bytes > limits.BatchBytes && len(d.records) > 0 {
		return nil, errNoRoom
	}

	d.evolving = len(own) > 0
	for _, event := range own {
		d.state = k.behavior.Evolve(d.state, event)
	}
	d.evolving, d.seq, d.version = false, record.Seq, commit.Version
	if d.records == nil {
		d.records = make([]eventstore.Record, 0, len(d.calls)-d.decided)
	}
	d.records = append(d.records, record)
	return events, nil
}

// repeat gives a call the outcome that its request had the first time.
func (d *draft[S, C, E]) repeat(ctx context.Context, c *call[S, C, E], first eventstore.Record, fingerprint uint64) error {
	k := d.kind
	commit, events, err := k.open(d.key, first)
	if err != nil {
		return err
	}
	if commit.Fingerprint != fingerprint && commit.Fingerprint != 0 {
		return policy.Malformed(fmt.Errorf("%s %q: %w", k.name, d.key, ErrIDReused))
	}
	if c.Err = rejectionOf(commit); !c.Asked {
		return nil
	}
	if commit.Version == d.version {
		c.Reply = d.result(events)
		return nil
	}
	to := bound{first.Seq, toTheEnd.version}
	if d.past.seq == 0 || d.past.seq > first.Seq {
		d.past, _, err = k.restore(ctx, d.key, to)
	} else {
		err = k.replay(ctx, d.key, &d.past, to, nil)
	}
	c.Reply = Result[S, E]{Version: commit.Version, Events: events, State: k.view(d.past.state)}
	return err
}

func rejectionOf(commit eventstore.Commit) error {
	if len(commit.Rejection) == 0 {
		return nil
	}
	return storedRejection(commit.Rejection)
}

// commits holds spare ones. Encoding would move a local one to the heap.
var commits = sync.Pool{New: func() any { return new(eventstore.Commit) }}

func recycle(c *eventstore.Commit) {
	clear(c.Events)
	*c = eventstore.Commit{Events: c.Events[:0]}
	commits.Put(c)
}
