package mongostore

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lull-go/lull/resources/eventstore"
)

type subscription struct {
	Owner      *string             `bson:"owner"` // nil after a rewind
	Checkpoint eventstore.Position `bson:"checkpoint"`
}

func (d *driver) Claim(ctx context.Context, name, owner string, term time.Duration) (eventstore.Position, error) {
	claimant := bson.M{"$literal": owner} // or a leading $ would make it a field's name
	free := bson.M{"$or": []bson.M{{"$eq": bson.A{"$owner", claimant}}, {"$lte": bson.A{"$until", "$$NOW"}}}}
	claimed := bson.M{"$mergeObjects": bson.A{"$$ROOT", bson.M{"owner": claimant, "until": bson.M{"$add": bson.A{"$$NOW", term.Milliseconds()}}}}}
	s, err := on(d, subscriptions, func(c *mongo.Collection) (s subscription, err error) {
		err = c.FindOneAndUpdate(ctx, bson.M{"_id": name}, replaceIf(free, claimed), upserted()).Decode(&s)
		return s, err
	})
	if err == nil && (s.Owner == nil || *s.Owner != owner) {
		return "", eventstore.ErrClaimed
	}
	return s.Checkpoint, err
}

func (d *driver) updateSubscription(ctx context.Context, filter, update bson.M) (*mongo.UpdateResult, error) {
	return on(d, subscriptions, func(c *mongo.Collection) (*mongo.UpdateResult, error) { return c.UpdateOne(ctx, filter, update) })
}

func (d *driver) SaveCheckpoint(ctx context.Context, name, owner string, at eventstore.Position) error {
	result, err := d.updateSubscription(ctx, bson.M{"_id": name, "owner": owner}, bson.M{"$set": bson.M{"checkpoint": at}})
	if err == nil && result.MatchedCount == 0 {
		return eventstore.ErrClaimed
	}
	return err
}

func (d *driver) Checkpoint(ctx context.Context, name string) (eventstore.Position, error) {
	s, err := findOne[subscription](ctx, d, subscriptions, bson.M{"_id": name}, options.Find())
	return s.Checkpoint, err
}

func (d *driver) Rewind(ctx context.Context, name string) error {
	_, err := d.updateSubscription(ctx, bson.M{"_id": name}, bson.M{"$unset": bson.M{"owner": 1, "checkpoint": 1}})
	return err
}

type timer struct {
	Name string    `bson:"name"`
	ID   string    `bson:"id"`
	Due  time.Time `bson:"due"`
	Body []byte    `bson:"body"`
}

func timerFilter(name, id string) bson.M {
	return bson.M{"_id": bson.D{{Key: "name", Value: name}, {Key: "id", Value: id}}}
}

func (d *driver) SetTimer(ctx context.Context, name string, t eventstore.Timer) error {
	_, err := on(d, timers, func(c *mongo.Collection) (*mongo.UpdateResult, error) {
		return c.ReplaceOne(ctx, timerFilter(name, t.ID), timer{name, t.ID, t.Due, t.Body}, options.Replace().SetUpsert(true))
	})
	return err
}

func (d *driver) DeleteTimer(ctx context.Context, name, id string) error {
	_, err := on(d, timers, func(c *mongo.Collection) (*mongo.DeleteResult, error) { return c.DeleteOne(ctx, timerFilter(name, id)) })
	return err
}

func (d *driver) Timers(ctx context.Context, name string, limit int) ([]eventstore.Timer, error) {
	docs, err := find[timer](ctx, d, timers, bson.M{"name": name}, options.Find().SetSort(bson.M{"due": 1}).SetLimit(int64(limit)))
	if err != nil {
		return nil, err
	}
	soonest := make([]eventstore.Timer, len(docs))
	for i, t := range docs {
		soonest[i] = eventstore.Timer{ID: t.ID, Due: t.Due, Body: t.Body}
	}
	return soonest, nil
}
