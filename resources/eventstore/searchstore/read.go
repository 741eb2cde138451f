package searchstore

import (
	"context"
	"fmt"

	"github.com/lull-go/lull/resources/eventstore"
)

func (d *driver) Load(ctx context.Context, s eventstore.Stream, after int64, limit int) ([]eventstore.Record, error) {
	id := prefixOf(s)
	tips, err := d.settled(ctx, id)
	if err != nil {
		return nil, err
	}
	var seqs []int64
	for i := range min(int64(limit), tips[0].Last-after) {
		seqs = append(seqs, after+1+i)
	}
	return d.records(ctx, id, seqs)
}

func (d *driver) Find(ctx context.Context, s eventstore.Stream, requestIDs []string) ([]eventstore.Record, error) {
	id := prefixOf(s)
	tips, err := d.settled(ctx, id)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, requestID := range requestIDs {
		ids = append(ids, id.request(requestID))
	}
	requests, err := get[request](ctx, d, ids, smallPerRead)
	if err != nil {
		return nil, err
	}
	var seqs []int64
	for _, doc := range requests {
		if doc.Source != nil && doc.Source.Seq <= tips[0].Last { // a later one's append may show in part
			seqs = append(seqs, doc.Source.Seq)
		}
	}
	return d.records(ctx, id, seqs)
}

// records reads records that a settled head covers.
func (d *driver) records(ctx context.Context, id prefix, seqs []int64) (records []eventstore.Record, _ error) {
	ids := make([]string, len(seqs))
	for i, seq := range seqs {
		ids[i] = id.record(seq)
	}
	docs, err := get[record](ctx, d, ids, largePerRead)
	for i, doc := range docs {
		r := doc.Source
		if r == nil {
			return nil, fmt.Errorf("record %d is missing from the index", seqs[i])
		}
		records = append(records, eventstore.Record{Seq: r.Seq, RequestID: string(r.Request), Body: r.Body})
	}
	return records, err
}

func (d *driver) LoadSnapshot(ctx context.Context, s eventstore.Stream) (eventstore.Snapshot, error) {
	docs, err := get[snapshot](ctx, d, []string{prefixOf(s).snapshot()}, 1)
	if err != nil || docs[0].Source == nil {
		return eventstore.Snapshot{Stream: s}, err
	}
	return eventstore.Snapshot{Stream: s, Seq: docs[0].Source.Seq, Body: docs[0].Source.Body}, nil
}
