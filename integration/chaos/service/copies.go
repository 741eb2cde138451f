//go:build integration

package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"slices"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/integration/chaos/check"
	"github.com/lull-go/lull/integration/chaos/setup"
	"github.com/lull-go/lull/resources/eventstore"
)

type recorded = aggregate.Recorded[check.Effect]

func eventOf(e recorded) check.Event { return check.Event{Effect: e.Event, Version: e.Version} }

// follow gives a store with a log a relay, a durable projection and one in memory. GET /projection
// waits for all three, and returns the last.
func (s *service) follow(store eventstore.Store) {
	log, ok := store.(eventstore.LogStore)
	if !ok {
		return
	}
	published := relay.New(s.root, "published", log, s.publisher(), setup.Kind)
	durable := s.project(log)
	memory := projection.NewMemory(s.root, "memory", log,
		projection.On(s.tallies, func(_ context.Context, events *[]check.Event, e recorded) error {
			*events = append(*events, eventOf(e))
			return nil
		}))
	handle(s, "GET /projection", func(r *http.Request) (events []check.Event, err error) {
		ctx := r.Context()
		err = errors.Join(published.Wait(ctx), durable.Wait(ctx), memory.Read(ctx, func(all []check.Event) { events = slices.Clone(all) }))
		return events, err
	})
}

// project writes down each event as it comes, and does nothing to hide a repeat.
func (s *service) project(log eventstore.LogStore) *projection.Projection {
	if store, ok := log.(projection.SQLStore); ok {
		return projection.NewSQL(s.root, "durable", store,
			func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, `DROP TABLE IF EXISTS projected; CREATE TABLE projected (id serial, event jsonb)`)
				return err
			},
			projection.On(s.tallies, func(ctx context.Context, tx *sql.Tx, e recorded) error {
				_, err := tx.ExecContext(ctx, `INSERT INTO projected (event) VALUES ($1)`, eventOf(e))
				return err
			}))
	}
	return projection.New(s.root, "durable", log, appendTo(s.Projection),
		func(_ context.Context, file *os.File) error { return file.Truncate(0) },
		projection.On(s.tallies, func(_ context.Context, file *os.File, e recorded) error {
			return json.NewEncoder(file).Encode(eventOf(e))
		}))
}
