package mongostore

import (
	"context"
	"math"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lull-go/lull/supervisor"
)

// The collections.
const (
	appends       = "lull_appends"
	snapshots     = "lull_snapshots"
	subscriptions = "lull_subscriptions"
	timers        = "lull_timers"
	tickets       = "lull_tickets"
)

// oneReply asks for as many documents as a reply can hold. The server's default is 101.
const oneReply = math.MaxInt32

// driver is an [eventstore.LogDriver].
type driver struct {
	db     atomic.Pointer[mongo.Database] // nil until start-up
	streak streak
}

// on runs a request on a collection.
func on[T any](d *driver, collection string, request func(*mongo.Collection) (T, error)) (none T, _ error) {
	db := d.db.Load()
	if db == nil {
		return none, supervisor.ErrNotStarted
	}
	return request(db.Collection(collection))
}

// find returns all the documents that match.
func find[T any](ctx context.Context, d *driver, collection string, filter any, opts *options.FindOptionsBuilder) ([]T, error) {
	return all[T](ctx, d, collection, func(c *mongo.Collection) (*mongo.Cursor, error) {
		return c.Find(ctx, filter, opts.SetBatchSize(oneReply))
	})
}

func all[T any](ctx context.Context, d *driver, collection string, query func(*mongo.Collection) (*mongo.Cursor, error)) (found []T, _ error) {
	cursor, err := on(d, collection, query)
	if err == nil {
		err = cursor.All(ctx, &found)
	}
	return found, err
}

// findOne returns the first document that matches, or the zero value.
func findOne[T any](ctx context.Context, d *driver, collection string, filter any, opts *options.FindOptionsBuilder) (none T, _ error) {
	found, err := find[T](ctx, d, collection, filter, opts.SetLimit(1))
	if err != nil || len(found) == 0 {
		return none, err
	}
	return found[0], nil
}

func upserted() *options.FindOneAndUpdateOptionsBuilder {
	return options.FindOneAndUpdate().SetUpsert(true).SetReturnDocument(options.After)
}
