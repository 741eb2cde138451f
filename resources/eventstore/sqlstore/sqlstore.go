// Package sqlstore keeps events, snapshots, subscriptions and dead letters in SQLite or PostgreSQL.
// Several processes can share one database. Neither driver needs cgo.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// Store is an event store with a log, in a SQL database.
type Store struct {
	eventstore.LogStore
	driver  *driver
	letters *DeadLetters
}

func newStore(root *supervisor.Root, d *driver) *Store {
	return &Store{LogStore: eventstore.NewWithLog(root, d.name, d, eventstore.Limits{}), driver: d, letters: newDeadLetters(root, d)}
}

// DeadLetters returns the store's dead-letter sink.
func (s *Store) DeadLetters() *DeadLetters { return s.letters }

// DB returns the database, for tables of your own such as read models. It can be used from
// start-up until every component has stopped. Do not close it.
func (s *Store) DB() *sql.DB { return s.driver.db }

// Transact runs fn and saves a subscription's checkpoint in one transaction, so that both happen
// or neither. It fails with [eventstore.ErrClaimed] unless owner made the latest claim, and
// returns an error of fn's as it is. fn must write through its transaction alone: on SQLite every
// other write waits for it.
func (s *Store) Transact(ctx context.Context, name, owner string, at eventstore.Position, fn func(*sql.Tx) error) error {
	d := s.driver
	var theirs error
	err := transact(ctx, d.txDB, func(tx *sql.Tx) error {
		// The first check takes no lock, so that a slow fn holds up no renewal of the claim.
		if _, err := fenced(query(ctx, tx, scanOne[string], d.enterSQL, name, owner)); err != nil {
			return err
		}
		if theirs = fn(tx); theirs != nil {
			return theirs
		}
		return saveCheckpoint(ctx, tx, name, owner, at)
	})
	if theirs != nil {
		return theirs
	}
	return d.unavailable(err)
}

// unavailable marks an error of the database's.
func (d *driver) unavailable(err error) error {
	if err == nil || errors.Is(err, eventstore.ErrClaimed) {
		return err
	}
	return policy.Unavailable(fmt.Errorf("%s: %w", d.name, err))
}
