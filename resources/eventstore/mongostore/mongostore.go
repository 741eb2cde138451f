// Package mongostore keeps events, snapshots and subscriptions in MongoDB. Several processes can
// share one database. A batch of appends is one read and one insert, with no transaction.
//
// Whatever the URL or the client says, writes wait for the journal and a majority, and reads go to
// the primary and see only what a majority has.
package mongostore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

const (
	storeName = "mongodb store"
	// format is the version of the layout of the collections.
	format = 1
	// firstAnswer is under the default start-up timeout, whose error would not say what is wrong.
	firstAnswer = 15 * time.Second
	// farewell bounds the ending of sessions, so that a server that is down cannot hold up a stop.
	farewell = 500 * time.Millisecond
)

// Open returns a store in the database at url, such as mongodb://user:password@host/shop. If the
// URL names no database it is "lull". Start-up connects, and creates the indexes unless they are
// there. The runtime closes the connections.
func Open(root *supervisor.Root, url string) eventstore.LogStore {
	var check settings.Check
	check.Require(strings.HasPrefix(url, "mongodb://") || strings.HasPrefix(url, "mongodb+srv://"),
		"the URL must begin with mongodb:// or mongodb+srv://")
	check.Require(strings.Count(url, "@") <= 1, // or part of a password could be taken for a host, and quoted
		"the URL has more than one @: write %%40 for one in a password or an option")
	d := new(driver)
	var client *mongo.Client
	resources.Add(root, resources.Resource{
		Name:     storeName,
		Validate: check.Err,
		Open: func(ctx context.Context) error {
			parsed, err := connstring.ParseAndValidate(url) // may look up names, so it is not for Validate
			if err != nil {
				return err
			}
			if client, err = mongo.Connect(options.Client().ApplyURI(url)); err != nil {
				return err
			}
			return d.open(ctx, client, cmp.Or(parsed.Database, "lull"))
		},
		Close: func(ctx context.Context) error {
			if client == nil {
				return nil
			}
			ctx, cancel := context.WithTimeout(ctx, farewell)
			defer cancel()
			return client.Disconnect(ctx)
		},
	})
	return newStore(root, d)
}

// New is [Open] on a client of the caller's, which is never disconnected or reconfigured.
func New(root *supervisor.Root, client *mongo.Client, database string) eventstore.LogStore {
	var check settings.Check
	check.Require(client != nil, "the client is nil")
	check.Require(database != "", "the database's name is empty")
	d := new(driver)
	resources.Add(root, resources.Resource{
		Name:     storeName,
		Validate: check.Err,
		Open:     func(ctx context.Context) error { return d.open(ctx, client, database) },
	})
	return newStore(root, d)
}

func newStore(root *supervisor.Root, d *driver) eventstore.LogStore {
	return eventstore.NewWithLog(root, storeName, d, eventstore.Limits{AppendRecords: appendRecords})
}

func (d *driver) open(ctx context.Context, client *mongo.Client, database string) error {
	brief, cancel := context.WithTimeout(ctx, firstAnswer)
	defer cancel()
	if err := client.Ping(brief, readpref.Primary()); err != nil {
		return fmt.Errorf("no answer from a primary: %w", err)
	}
	db := client.Database(database, options.Database().
		SetWriteConcern(&writeconcern.WriteConcern{W: writeconcern.WCMajority, Journal: new(true)}).
		SetReadConcern(readconcern.Majority()).
		SetReadPreference(readpref.Primary()).
		SetRegistry(bson.NewRegistry()).
		SetBSONOptions(&options.BSONOptions{}))
	if err := checkFormat(ctx, db.Collection("lull_format")); err != nil {
		return err
	}
	for _, x := range indexes {
		if err := x.ensure(ctx, db); err != nil {
			return err
		}
	}
	d.db.Store(db)
	return nil
}

func checkFormat(ctx context.Context, formats *mongo.Collection) error {
	var stored struct{ Version int }
	err := formats.FindOneAndUpdate(ctx, bson.M{"_id": "lull"}, bson.M{"$setOnInsert": bson.M{"version": format}}, upserted()).Decode(&stored)
	switch {
	case err != nil:
		return fmt.Errorf("read the store's format: %w", err)
	case stored.Version > format:
		return fmt.Errorf("the store has format %d: %w", stored.Version, eventstore.ErrFormat)
	case stored.Version < 1:
		return errors.New("lull_format holds no version: choose another database")
	}
	return nil
}
