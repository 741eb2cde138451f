package mongostore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
)

const duplicateKey = 11000

// candidate is an append that has no result yet.
type candidate struct {
	*document
	follows []byte // the key of the record before it, or nil
	result  *error
}

// Append reads the end of the log and inserts after it, in order. So a place is tried only once the
// one before it is filled, and no reader can pass a gap. A writer that loses a race, for a place, a
// number or a request id, is stopped by a unique index and goes again with what it has left.
func (d *driver) Append(ctx context.Context, batch []eventstore.Append, results []error) error {
	left := make([]candidate, len(batch))
	for i, a := range batch {
		left[i] = candidate{document: newDocument(a), result: &results[i]}
		if seq := a.Records[0].Seq; seq > 1 {
			left[i].follows = seqKey(a.Stream, seq-1)
		}
	}
	left, err := d.store(ctx, left)
	for _, c := range left { // not the batch's error, as an earlier round may have stored the others
		*c.result = fmt.Errorf("%s: %w", storeName, err)
	}
	return nil
}

// store returns the candidates that an error has left without a result.
func (d *driver) store(ctx context.Context, left []candidate) ([]candidate, error) {
	var turn ticket
	defer d.leave(ctx, &turn)
	for losses := 0; len(left) > 0; losses++ {
		seen, err := d.look(ctx, left)
		if err == nil && (losses >= lossesBeforeQueueing || seen.queue && !turn.taken()) {
			if losses, err = 0, d.queue(ctx, &turn); err == nil {
				seen, err = d.survey(ctx, left)
			}
		}
		if err != nil {
			return left, fmt.Errorf("%w: %w", resources.ErrNotWritten, err)
		}
		placed := seen.place(left)
		if left, err = d.insert(ctx, placed); len(left) == 0 {
			d.streak.extend(placed)
		} else {
			d.streak = streak{}
		}
		if err != nil {
			return left, fmt.Errorf("%w: %w", resources.ErrOutcomeUnknown, err)
		}
	}
	return nil, nil
}

// view is what a writer has read before an insert.
type view struct {
	stored map[string]bool // holds those of the candidates' keys that are stored
	end    int64           // the last place in the log
	queue  bool            // whether any writer has a ticket
}

func (d *driver) look(ctx context.Context, candidates []candidate) (view, error) {
	if seen, ok := d.streak.guess(candidates); ok {
		return seen, nil
	}
	seen, err := d.survey(ctx, candidates)
	if err == nil {
		d.streak.check(seen)
	}
	return seen, err
}

func (d *driver) survey(ctx context.Context, candidates []candidate) (view, error) {
	var keys [][]byte
	for _, c := range candidates {
		if keys = append(keys, c.Keys...); c.follows != nil {
			keys = append(keys, c.follows)
		}
	}
	type row struct {
		Keys  [][]byte
		Last  int64
		Until time.Time
	}
	rows, err := all[row](ctx, d, appends, func(c *mongo.Collection) (*mongo.Cursor, error) {
		return c.Aggregate(ctx, []bson.M{
			{"$match": bson.M{"keys": bson.M{"$in": keys}}},
			{"$project": bson.M{"_id": 0, "keys": 1}},
			{"$unionWith": bson.M{"coll": appends, "pipeline": []bson.M{{"$sort": bson.M{"_id": -1}}, {"$limit": 1}, {"$project": bson.M{"last": 1}}}}},
			{"$unionWith": bson.M{"coll": tickets, "pipeline": []bson.M{{"$match": bson.M{"$expr": liveTicket}}}}},
		}, options.Aggregate().SetBatchSize(oneReply))
	})
	seen := view{stored: map[string]bool{}}
	for _, r := range rows {
		seen.end, seen.queue = max(seen.end, r.Last), seen.queue || !r.Until.IsZero()
		for _, key := range r.Keys {
			seen.stored[string(key)] = true
		}
	}
	return seen, err
}

// place refuses the candidates that conflict, and returns the rest with their places in the log.
func (v view) place(candidates []candidate) []candidate {
	has := func(key []byte) bool { return v.stored[string(key)] }
	placed, end := candidates[:0], v.end
	for _, c := range candidates {
		if c.follows != nil && !has(c.follows) || slices.ContainsFunc(c.Keys, has) {
			*c.result = eventstore.ErrConflict
			continue
		}
		c.First, c.Last = end+1, end+int64(len(c.Records))
		placed, end = append(placed, c), c.Last
	}
	return placed
}

// insert returns the candidates that are not known to be stored. If the client repeats an insert,
// the server knows it for a repeat, so a duplicate key is always another writer's.
func (d *driver) insert(ctx context.Context, candidates []candidate) ([]candidate, error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	docs := make([]*document, len(candidates))
	for i, c := range candidates {
		docs[i] = c.document
	}
	_, err := on(d, appends, func(c *mongo.Collection) (*mongo.InsertManyResult, error) {
		return c.InsertMany(ctx, docs, options.InsertMany().SetOrdered(true))
	})
	if err == nil {
		return nil, nil
	}
	bulk, ok := errors.AsType[mongo.BulkWriteException](err)
	if ok && bulk.WriteConcernError == nil && len(bulk.WriteErrors) == 1 && bulk.WriteErrors[0].Code == duplicateKey {
		return candidates[bulk.WriteErrors[0].Index:], nil
	}
	return candidates, err
}
