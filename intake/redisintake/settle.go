package redisintake

import (
	"context"
	"slices"

	"github.com/lull-go/lull/intake"
)

const (
	maxAcks = 4096 // ids to a script, whose stack holds 8,000
	// manyAcks is where a script's cost for each id outweighs a transaction's round trips.
	manyAcks = 512
)

// Settle acknowledges what is done. The rest stays pending, for the next term.
func (r *reader) Settle(ctx context.Context, batch *intake.Batch) error {
	for len(batch.Done) > 0 {
		done := batch.Done[:min(len(batch.Done), maxAcks)]
		// Redis keeps pending ids in a radix tree, and removes them twice as fast in rising runs.
		order := make([]int64, len(done))
		for i, record := range done {
			order[i] = record.Offset*maxAcks + int64(i)
		}
		slices.Sort(order)
		if err := r.acknowledge(ctx, len(done), func(i int) *string { return &done[order[i]%maxAcks].Ref }); err != nil {
			return err
		}
		batch.Done = batch.Done[len(done):]
	}
	return nil
}

// acknowledge takes pointers because they become arguments without an allocation.
func (r *reader) acknowledge(ctx context.Context, count int, id func(int) *string) error {
	withIDs := func(args ...any) []any {
		args = slices.Grow(args, count)
		for i := range count {
			args = append(args, id(i))
		}
		return args
	}
	if count >= manyAcks && r.lease.transact(ctx, withIDs("xack", r.lease.stream, r.group)) == nil {
		return nil
	}
	return termError(acknowledge.Run(ctx, r.client, r.lease.keys(), withIDs(r.lease.arguments()...)...).Err())
}
