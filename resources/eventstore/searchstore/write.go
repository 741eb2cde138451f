package searchstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
)

// tip is a stream's head at a revision.
type tip struct {
	id prefix
	head
	revision
}

// commit stores heads with pending records. Only the write of one document is atomic, so it takes
// three steps, each durable before the next:
//
//  1. Replace the head, if it is still at its revision. That stores the append.
//  2. Give each record and each request id a document.
//  3. Replace the head with one that has nothing pending.
//
// A head is replaced by the next append only after step 2. Whoever finds one pending commits it
// again, from step 1: a read can see a write that a crash will undo, and no document may come of that.
//
// It returns the outcomes of steps 1 and 2, and brings the tips up to date.
func (d *driver) commit(ctx context.Context, tips []*tip) (stored, spread []error) {
	stored, spread = make([]error, len(tips)), make([]error, len(tips))
	var heads, documents, bare bulk
	for _, t := range tips {
		heads.replace(t.id.head(), t.revision, t.head)
	}
	var owners []int // of each of the documents
	for i, outcome := range d.send(ctx, &heads) {
		if stored[i] = outcome.err; outcome.err != nil {
			continue
		}
		t := tips[i]
		t.revision = outcome.revision
		for _, r := range t.Pending {
			documents.put(t.id.record(r.Seq), r)
			documents.put(t.id.request(string(r.Request)), request{r.Seq, t.Write})
			owners = append(owners, i, i)
		}
	}
	for i, outcome := range d.send(ctx, &documents) {
		spread[owners[i]] = cmp.Or(spread[owners[i]], outcome.err)
	}
	var done []*tip
	for i, t := range tips {
		if stored[i] == nil && spread[i] == nil {
			t.Pending, t.Write, done = nil, "", append(done, t)
			bare.replace(t.id.head(), t.revision, t.head)
		}
	}
	for i, outcome := range d.send(ctx, &bare) {
		if outcome.err == nil { // or else the next to come takes the steps again
			done[i].revision = outcome.revision
		}
	}
	return stored, spread
}

// settled returns the streams' tips, such that all their records and requests have documents.
func (d *driver) settled(ctx context.Context, streams ...prefix) ([]tip, error) {
	tips := make([]tip, len(streams))
	unread := make([]*tip, len(streams))
	for i, id := range streams {
		tips[i].id, unread[i] = id, &tips[i]
	}
	for try := 0; ; try++ {
		pending, err := d.readHeads(ctx, unread)
		if err != nil {
			return nil, err
		}
		unread = nil
		stored, spread := d.commit(ctx, pending)
		for i, t := range pending {
			if isConflict(stored[i]) {
				unread = append(unread, t)
			} else if err := cmp.Or(stored[i], spread[i]); err != nil {
				return nil, fmt.Errorf("finish an earlier append: %w", err)
			}
		}
		if len(unread) == 0 {
			return tips, nil
		}
		if err := backOff(ctx, try); err != nil {
			return nil, err
		}
	}
}

// readHeads fills in the tips, and returns those that have pending records.
func (d *driver) readHeads(ctx context.Context, tips []*tip) (pending []*tip, _ error) {
	ids := make([]string, len(tips))
	for i, t := range tips {
		ids[i] = t.id.head()
	}
	docs, err := get[head](ctx, d, ids, smallPerRead)
	for i, doc := range docs {
		t := tips[i]
		if t.head, t.revision = *cmp.Or(doc.Source, &head{}), doc.revision; len(t.Pending) > 0 {
			pending = append(pending, t)
		}
	}
	return pending, err
}

// attempt is an append whose fate is open.
type attempt struct {
	eventstore.Append
	id     prefix
	result *error
}

// Append looks again at those whose head has changed under them. The cause may be a rival's append,
// the finishing of an earlier one, or this very append in a request that the client has repeated.
func (d *driver) Append(ctx context.Context, batch []eventstore.Append, results []error) error {
	write, open := rand.Text(), make([]attempt, len(batch))
	for i, a := range batch {
		open[i] = attempt{a, prefixOf(a.Stream), &results[i]}
	}
	for try := 0; ; try++ {
		sound, tips, err := d.screen(ctx, open, write)
		if err != nil && try == 0 {
			return fmt.Errorf("%w: %w", resources.ErrNotWritten, err)
		}
		if err == nil {
			open = nil
			stored, _ := d.commit(ctx, tips) // a reader makes up for the later steps
			for i, a := range sound {
				if isConflict(stored[i]) {
					open = append(open, a)
				} else {
					*a.result = stored[i]
				}
			}
			if len(open) == 0 {
				return nil
			}
			err = backOff(ctx, try)
		}
		if err != nil {
			for _, a := range open {
				*a.result = err
			}
			return nil
		}
	}
}

// screen refuses the appends that conflict, passes over those that this write has stored already,
// and returns the others with their new heads.
func (d *driver) screen(ctx context.Context, open []attempt, write string) (sound []attempt, heads []*tip, _ error) {
	var streams []prefix
	var ids []string
	for _, a := range open {
		streams = append(streams, a.id)
		for _, r := range a.Records {
			ids = append(ids, a.id.request(r.RequestID))
		}
	}
	tips, err := d.settled(ctx, streams...)
	if err != nil {
		return nil, nil, err
	}
	requests, err := get[request](ctx, d, ids, smallPerRead) // only now do they cover the heads
	if err != nil {
		return nil, nil, err
	}
	for i, a := range open {
		var known *request
		for _, doc := range requests[:len(a.Records)] {
			known = cmp.Or(known, doc.Source)
		}
		switch requests = requests[len(a.Records):]; {
		case known != nil && known.Write == write:
		case known != nil || a.Records[0].Seq != tips[i].Last+1:
			*a.result = eventstore.ErrConflict
		default:
			tips[i].head = headAfter(a.Append, write)
			sound, heads = append(sound, a), append(heads, &tips[i])
		}
	}
	return sound, heads, nil
}

func headAfter(a eventstore.Append, write string) head {
	h := head{Kind: []byte(a.Stream.Kind), Key: []byte(a.Stream.Key), Write: write}
	for _, r := range a.Records {
		h.Last, h.Pending = r.Seq, append(h.Pending, record{r.Seq, []byte(r.RequestID), r.Body})
	}
	return h
}

func (d *driver) SaveSnapshots(ctx context.Context, snapshots []eventstore.Snapshot) error {
	var b bulk
	for _, s := range snapshots {
		b.advance(prefixOf(s.Stream).snapshot(), s.Seq, snapshot{s.Seq, s.Body})
	}
	for _, outcome := range d.send(ctx, &b) {
		if outcome.err != nil && !isConflict(outcome.err) {
			return outcome.err
		}
	}
	return nil
}
