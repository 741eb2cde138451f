// Package sqltest checks what the SQL store adds to an event store, on either of its databases.
package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// Opener opens one database, any number of times.
type Opener func(*supervisor.Root) *sqlstore.Store

// Try starts a runtime with the store. It is stopped when the test ends.
func (open Opener) Try(t testing.TB) (*sqlstore.Store, *supervisor.Root, error) {
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	store := open(root)
	err := root.Start(t.Context())
	t.Cleanup(func() {
		if _, stopErr := root.Stop(context.Background()); err == nil {
			assert.NoError(t, stopErr)
		}
	})
	return store, root, err
}

// Start returns a running store.
func (open Opener) Start(t testing.TB) *sqlstore.Store {
	t.Helper()
	store, _, err := open.Try(t)
	require.NoError(t, err)
	return store
}

// Refusal returns the error of a start-up that must fail.
func (open Opener) Refusal(t testing.TB) error {
	t.Helper()
	_, _, err := open.Try(t)
	require.Error(t, err)
	return err
}

// Exec runs a statement that must succeed.
func Exec(t testing.TB, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(context.Background(), statement)
	require.NoError(t, err)
}

// Value returns the result of a query for one value.
func Value[T any](t testing.TB, db *sql.DB, query string) (value T) {
	t.Helper()
	require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&value))
	return value
}

// Record returns an append of one record.
func Record(key string, seq int64) eventstore.Append {
	return eventstore.Append{
		Stream:  eventstore.Stream{Kind: "kind", Key: key},
		Records: []eventstore.Record{{Seq: seq, RequestID: fmt.Sprint("request ", seq), Body: []byte("{}")}},
	}
}

// Run runs each check on an empty database of its own.
func Run(t *testing.T, create func(testing.TB) Opener) {
	for promise, check := range map[string]func(*testing.T, Opener){
		"RacingStartsCreateTheSchemaOnce":                racingStarts,
		"ANewerFormatIsRefused":                          newerFormat,
		"AStopClosesTheDatabase":                         stopCloses,
		"AProjectionCommitsWithItsCheckpointOrNotAtAll":  projections,
		"DeadLettersKeepEveryFieldAndAnyBytes":           letterFields,
		"DeadLettersArePagedOldestFirstAndRemovedByRef":  letterPages,
		"APositionIsNotUsedAgainAfterItsRecordIsDeleted": deletedPositions,
	} {
		t.Run(promise, func(t *testing.T) { check(t, create(t)) })
	}
}

func racingStarts(t *testing.T, open Opener) {
	var starts sync.WaitGroup
	for i := range 4 {
		starts.Go(func() {
			if store, _, err := open.Try(t); assert.NoError(t, err) {
				assert.NoError(t, store.Append(t.Context(), Record(fmt.Sprint(i), 1)))
			}
		})
	}
	starts.Wait()
	db := open.Start(t).DB()
	require.Equal(t, 1, Value[int](t, db, `SELECT count(*) FROM lull_format`))
	require.Equal(t, 4, Value[int](t, db, `SELECT count(*) FROM lull_records`))
}

func newerFormat(t *testing.T, open Opener) {
	Exec(t, open.Start(t).DB(), `UPDATE lull_format SET version = 2`)
	require.ErrorIs(t, open.Refusal(t), eventstore.ErrFormat)
}

func stopCloses(t *testing.T, open Opener) {
	store, root, err := open.Try(t)
	require.NoError(t, err)
	_, err = root.Stop(t.Context())
	require.NoError(t, err)
	require.ErrorContains(t, store.DB().PingContext(t.Context()), "closed")
}

func deletedPositions(t *testing.T, open Opener) {
	store, ctx := open.Start(t), t.Context()
	require.NoError(t, store.Append(ctx, Record("erased", 1)))
	checkpoint, err := store.Head(ctx)
	require.NoError(t, err)
	Exec(t, store.DB(), `DELETE FROM lull_records`)
	require.NoError(t, store.Append(ctx, Record("next", 1)))
	entries, err := store.ReadLog(ctx, checkpoint, 10)
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

func projections(t *testing.T, open Opener) {
	store, ctx := open.Start(t), t.Context()
	Exec(t, store.DB(), `CREATE TABLE seen (n integer)`)
	insertThen := func(then func(*sql.Tx) error) func(*sql.Tx) error {
		return func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO seen VALUES (1)`)
			return errors.Join(err, then(tx))
		}
	}
	succeed := insertThen(func(*sql.Tx) error { return nil })
	_, err := store.Claim(ctx, "totals", "a", time.Hour)
	require.NoError(t, err)
	require.NoError(t, store.Transact(ctx, "totals", "a", "1", succeed))

	errTheirs := errors.New("the projection failed")
	err = store.Transact(ctx, "totals", "a", "2", insertThen(func(*sql.Tx) error { return errTheirs }))
	require.ErrorIs(t, err, errTheirs)
	require.NotErrorIs(t, err, policy.ErrUnavailable)
	require.Panics(t, func() {
		_ = store.Transact(ctx, "totals", "a", "2", insertThen(func(*sql.Tx) error { panic(errTheirs) }))
	})
	require.ErrorIs(t, store.Transact(ctx, "totals", "b", "2", succeed), eventstore.ErrClaimed)
	require.ErrorIs(t, store.Transact(ctx, "totals", "a", "2", insertThen(func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE lull_subscriptions SET owner = 'b'`) // as if claimed meanwhile
		return err
	})), eventstore.ErrClaimed)

	at, err := store.Claim(ctx, "totals", "a", time.Hour)
	require.NoError(t, err)
	require.EqualValues(t, "1", at)
	require.Equal(t, 1, Value[int](t, store.DB(), `SELECT count(*) FROM seen`))
}

func letterFields(t *testing.T, open Opener) {
	sink := open.Start(t).DeadLetters()
	want := []actors.DeadLetter{
		{
			Time: time.Date(2026, 3, 4, 5, 6, 7, 8, time.UTC), Kind: "kind\x00\xff", Error: "error\x00\xff", Attempts: 5, Text: "text\x00\xff",
			Origin: actors.Origin{ID: "id\x00\xff", Source: "source\x00\xff", Key: "key\x00\xff", Payload: []byte("\x00\xff"), Headers: []actors.Header{
				{Name: "twice\xff", Value: []byte("\x00\xff")}, {Name: "twice\xff"}, {Value: []byte{}},
			}},
		},
		{},
		{Origin: actors.Origin{Intake: "intake\x00\xff", Sent: time.Date(12026, 3, 4, 5, 6, 7, 8, time.UTC), Headers: []actors.Header{{}}}},
		{Origin: actors.Origin{Payload: []byte{}}},
	}
	for _, letter := range want {
		letter.Ref = "ignored"
		require.NoError(t, sink.Put(t.Context(), letter))
	}
	err := sink.Put(t.Context(), actors.DeadLetter{Origin: actors.Origin{Payload: make([]byte, 64<<20+1)}})
	require.ErrorIs(t, err, resources.ErrTooLarge)
	require.NotErrorIs(t, err, policy.ErrUnavailable)

	got, err := open.Start(t).DeadLetters().List(t.Context(), "", 10)
	require.NoError(t, err)
	for i := range got {
		got[i].Ref = ""
	}
	require.Equal(t, want, got)
}

func letterPages(t *testing.T, open Opener) {
	sink, ctx := open.Start(t).DeadLetters(), t.Context()
	for i := range 12 {
		require.NoError(t, sink.Put(ctx, actors.DeadLetter{Attempts: i}))
	}
	after := ""
	for i := 0; i < 12; i += 4 {
		page, err := sink.List(ctx, after, 4)
		require.NoError(t, err)
		require.Len(t, page, 4)
		for j, letter := range page {
			require.Equal(t, i+j, letter.Attempts)
		}
		after = page[3].Ref
		got, err := sink.Get(ctx, after)
		require.NoError(t, err)
		require.Equal(t, page[3], got)
		require.NoError(t, sink.Remove(ctx, after))
		_, err = sink.Get(ctx, after)
		require.ErrorIs(t, err, actors.ErrNoLetter)
	}
	require.NoError(t, sink.Remove(ctx, after), "removing twice")

	var puts sync.WaitGroup
	for range 100 {
		puts.Go(func() { assert.NoError(t, sink.Put(ctx, actors.DeadLetter{})) })
	}
	puts.Wait()
	for from, want := range map[string]int{"": 109, after: 100} {
		letters, err := sink.List(ctx, from, 1000)
		require.NoError(t, err)
		require.Len(t, letters, want)
	}
	require.ErrorContains(t, sink.Remove(ctx, "1 OR true"), "not the Ref")
	_, err := sink.List(ctx, "-1", 1)
	require.ErrorContains(t, err, "not the Ref")
}
