package mongostore

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lull-go/lull/resources/eventstore"
)

type snapshot struct {
	Stream []byte `bson:"_id"`
	Seq    int64  `bson:"seq"`
	Body   []byte `bson:"body"`
}

// replaceIf is an update that changes a document only if it meets a condition. With the condition
// in its filter, an upsert could not tell a refusal from a race to create the document.
func replaceIf(condition bson.M, replacement any) []bson.M {
	return []bson.M{{"$replaceWith": bson.M{"$cond": bson.A{condition, replacement, "$$ROOT"}}}}
}

func (d *driver) SaveSnapshots(ctx context.Context, batch []eventstore.Snapshot) error {
	writes := make([]mongo.WriteModel, len(batch))
	for i, s := range batch {
		doc := snapshot{streamKey(s.Stream, 0), s.Seq, s.Body}
		writes[i] = mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": doc.Stream}).SetUpsert(true).
			SetUpdate(replaceIf(bson.M{"$lte": bson.A{"$seq", s.Seq}}, bson.M{"$literal": doc}))
	}
	_, err := on(d, snapshots, func(c *mongo.Collection) (*mongo.BulkWriteResult, error) {
		return c.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	})
	return err
}

func (d *driver) LoadSnapshot(ctx context.Context, stream eventstore.Stream) (eventstore.Snapshot, error) {
	doc, err := findOne[snapshot](ctx, d, snapshots, bson.M{"_id": streamKey(stream, 0)}, options.Find())
	return eventstore.Snapshot{Stream: stream, Seq: doc.Seq, Body: doc.Body}, err
}
