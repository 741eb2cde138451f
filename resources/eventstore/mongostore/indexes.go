package mongostore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

type index struct {
	collection, name string
	unique           bool
	fields           []string // each ascending
}

var indexes = []index{
	{appends, "keys", true, []string{"keys"}},
	{timers, "due", false, []string{"name", "due"}},
}

// Schema returns a script for mongosh that creates the indexes, as start-up does on first use.
func Schema() string {
	var script strings.Builder
	for _, x := range indexes {
		fmt.Fprintf(&script, "db.%s.createIndex({ %s: 1 }, { name: %q, unique: %t });\n", x.collection, strings.Join(x.fields, ": 1, "), x.name, x.unique)
	}
	return script.String()
}

// ensure looks first, so that a user who may not create indexes can use those that are there.
func (x index) ensure(ctx context.Context, db *mongo.Database) error {
	view := db.Collection(x.collection).Indexes()
	existing, err := view.ListSpecifications(ctx)
	if err == nil && !slices.ContainsFunc(existing, func(found mongo.IndexSpecification) bool {
		return found.Name == x.name && (!x.unique || found.Unique != nil && *found.Unique)
	}) {
		var keys bson.D
		for _, field := range x.fields {
			keys = append(keys, bson.E{Key: field, Value: 1})
		}
		_, err = view.CreateOne(ctx, mongo.IndexModel{Keys: keys, Options: options.Index().SetName(x.name).SetUnique(x.unique)})
	}
	if err != nil {
		return fmt.Errorf("index %s of %s: %w", x.name, x.collection, err)
	}
	return nil
}
