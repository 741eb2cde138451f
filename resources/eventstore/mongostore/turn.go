package mongostore

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// A busy writer near the server would win every race against one farther away. So a writer that
// keeps losing takes a ticket, and while there are tickets all writers queue. This is only fairness:
// the indexes keep the data right whoever goes out of turn.
const (
	lossesBeforeQueueing = 2
	ticketLife           = 2 * time.Second // how long a dead writer can hold up the others
	ticketPoll           = 5 * time.Millisecond
)

// ticket is a place in the queue. The one that lapses first goes first.
type ticket struct {
	ID    bson.ObjectID `bson:"_id"`
	Until time.Time     `bson:"until"`
}

func (t *ticket) taken() bool { return !t.ID.IsZero() }

var liveTicket = bson.M{"$gt": bson.A{"$until", "$$NOW"}}

// queue goes to the back of the queue, and returns when no live ticket is ahead.
func (d *driver) queue(ctx context.Context, t *ticket) error {
	if !t.taken() {
		t.ID = bson.NewObjectID()
	}
	renew := []bson.M{{"$set": bson.M{"until": bson.M{"$add": bson.A{"$$NOW", ticketLife.Milliseconds()}}}}}
	_, err := on(d, tickets, func(c *mongo.Collection) (*ticket, error) {
		return t, c.FindOneAndUpdate(ctx, bson.M{"_id": t.ID}, renew, upserted()).Decode(t)
	})
	for err == nil {
		var ahead ticket
		ahead, err = findOne[ticket](ctx, d, tickets, bson.M{"until": bson.M{"$lt": t.Until}, "$expr": liveTicket}, options.Find())
		if !ahead.taken() {
			break
		}
		time.Sleep(ticketPoll)
	}
	return err
}

// leave gives up a ticket, and clears away those that have lapsed. If it fails, this one lapses too.
func (d *driver) leave(ctx context.Context, t *ticket) {
	if t.taken() {
		_, _ = on(d, tickets, func(c *mongo.Collection) (*mongo.DeleteResult, error) {
			return c.DeleteMany(ctx, bson.M{"$or": []bson.M{{"_id": t.ID}, {"$expr": bson.M{"$not": liveTicket}}}})
		})
	}
}
