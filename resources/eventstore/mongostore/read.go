package mongostore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lull-go/lull/resources/eventstore"
)

// pageEnd is the last number of a page. Numbers have no gaps, so a range is a page.
func pageEnd(after int64, limit int) int64 { return after + min(int64(limit), math.MaxInt64-after) }

func (d *driver) Load(ctx context.Context, s eventstore.Stream, after int64, limit int) ([]eventstore.Record, error) {
	last := pageEnd(after, limit)
	return d.records(ctx, bson.M{"$elemMatch": bson.M{"$gt": seqKey(s, after), "$lte": seqKey(s, last)}},
		func(r record) bool { return r.Seq > after && r.Seq <= last })
}

func (d *driver) Find(ctx context.Context, s eventstore.Stream, requestIDs []string) ([]eventstore.Record, error) {
	keys, wanted := make([][]byte, len(requestIDs)), map[string]bool{}
	for i, id := range requestIDs {
		keys[i], wanted[id] = requestKey(s, id), true
	}
	return d.records(ctx, bson.M{"$in": keys}, func(r record) bool { return wanted[string(r.RequestID)] })
}

// records returns, in order, the wanted records of the documents that have a matching key.
func (d *driver) records(ctx context.Context, keys bson.M, wanted func(record) bool) (records []eventstore.Record, _ error) {
	docs, err := find[document](ctx, d, appends, bson.M{"keys": keys}, options.Find().SetProjection(bson.M{"records": 1}))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(docs, func(a, b document) int { return cmp.Compare(a.First, b.First) })
	for _, doc := range docs {
		for _, r := range doc.Records {
			if wanted(r) {
				records = append(records, r.decode())
			}
		}
	}
	return records, nil
}

// position is a record's place in the log, padded to the width of the largest.
func position(place int64) eventstore.Position {
	if place == 0 {
		return ""
	}
	return eventstore.Position(fmt.Sprintf("%019d", place))
}

func (d *driver) ReadLog(ctx context.Context, after eventstore.Position, limit int) (entries []eventstore.Entry, _ error) {
	place, err := strconv.ParseUint(cmp.Or(string(after), "0"), 10, 63)
	if err != nil {
		return nil, fmt.Errorf("%q is not a position in this log", after)
	}
	from, to := int64(place), pageEnd(int64(place), limit)
	// The page may begin inside a document, which then begins at most appendRecords earlier.
	filter := bson.M{"_id": bson.M{"$gt": from - appendRecords, "$lte": to}, "last": bson.M{"$gt": from}}
	docs, err := find[document](ctx, d, appends, filter, options.Find().SetSort(bson.M{"_id": 1}).SetProjection(bson.M{"keys": 0}))
	if err != nil {
		return nil, err
	}
	for _, doc := range docs {
		stream := doc.stream()
		for i, r := range doc.Records {
			if at := doc.First + int64(i); at > from && at <= to {
				entries = append(entries, eventstore.Entry{Position: position(at), Stream: stream, Record: r.decode()})
			}
		}
	}
	return entries, nil
}

func (d *driver) Head(ctx context.Context) (eventstore.Position, error) {
	doc, err := findOne[document](ctx, d, appends, bson.M{}, options.Find().SetSort(bson.M{"_id": -1}).SetProjection(bson.M{"last": 1}))
	return position(doc.Last), err
}
