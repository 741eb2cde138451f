package storebench

import (
	"cmp"
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/lull-go/lull/resources/eventstore"
)

type mongoTable struct{ events, snapshots *mongo.Collection }

// openMongo writes events as the store does: to the journal and a majority.
func openMongo(ctx context.Context, address string) (table, error) {
	parsed, err := connstring.ParseAndValidate(address)
	if err != nil {
		return nil, err
	}
	client, err := mongo.Connect(options.Client().ApplyURI(address))
	if err != nil {
		return nil, err
	}
	db := client.Database(cmp.Or(parsed.Database, "lull"))
	t := mongoTable{
		db.Collection("lull_bench_events", options.Collection().SetWriteConcern(&writeconcern.WriteConcern{W: "majority", Journal: new(true)})),
		db.Collection("lull_bench_snapshots", options.Collection().SetWriteConcern(writeconcern.W1())),
	}
	unique := func(field string) mongo.IndexModel {
		return mongo.IndexModel{Keys: bson.D{{Key: "key", Value: 1}, {Key: field, Value: 1}}, Options: options.Index().SetUnique(true)}
	}
	if _, err := t.events.Indexes().CreateMany(ctx, []mongo.IndexModel{unique("seq"), unique("request")}); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

func (t mongoTable) load(ctx context.Context, key string) (snapshot eventstore.Snapshot, tail []eventstore.Record, _ error) {
	if err := t.snapshots.FindOne(ctx, bson.M{"_id": key}).Decode(&snapshot); err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
		return snapshot, nil, err
	}
	cursor, err := t.events.Find(ctx, bson.M{"key": key, "seq": bson.M{"$gt": snapshot.Seq}}, options.Find().SetSort(bson.M{"seq": 1}))
	if err == nil {
		err = cursor.All(ctx, &tail)
	}
	return snapshot, tail, err
}

func (t mongoTable) insert(ctx context.Context, key string, r eventstore.Record) error {
	_, err := t.events.InsertOne(ctx, bson.M{"key": key, "seq": r.Seq, "request": r.RequestID, "body": r.Body})
	return err
}

func (t mongoTable) saveSnapshot(ctx context.Context, key string, seq int64, body []byte) error {
	_, err := t.snapshots.ReplaceOne(ctx, bson.M{"_id": key}, bson.M{"seq": seq, "body": body}, options.Replace().SetUpsert(true))
	return err
}

func (t mongoTable) close() error {
	return t.events.Database().Client().Disconnect(context.Background())
}
