package eventstore_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// spy is a database whose writes take a second, and whose log never answers.
type spy struct {
	memstore.Database
	fail    error
	mu      sync.Mutex
	batches [][]string // of keys
}

func (s *spy) note(keys []string) {
	s.mu.Lock()
	s.batches = append(s.batches, keys)
	s.mu.Unlock()
	time.Sleep(time.Second)
}

func (s *spy) Append(ctx context.Context, batch []eventstore.Append, results []error) error {
	var keys []string
	for _, a := range batch {
		keys = append(keys, a.Stream.Key)
	}
	if s.note(keys); s.fail != nil {
		return s.fail
	}
	return s.Database.Append(ctx, batch, results)
}

func (s *spy) SaveSnapshots(ctx context.Context, batch []eventstore.Snapshot) error {
	var keys []string
	for _, snapshot := range batch {
		keys = append(keys, snapshot.Stream.Key)
	}
	s.note(keys)
	return s.Database.SaveSnapshots(ctx, batch)
}

func (s *spy) ReadLog(ctx context.Context, _ eventstore.Position, _ int) ([]eventstore.Entry, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// onSpy runs a test on a virtual clock. appended counts the records that a listener hears of.
func onSpy(t *testing.T, limits eventstore.Limits, test func(t *testing.T, db *spy, store eventstore.LogStore, appended *atomic.Int32)) {
	fakeclock.Test(t, func(t *testing.T) {
		root, db, appended := supervisor.New(supervisor.Config{}), new(spy), new(atomic.Int32)
		store := eventstore.NewWithLog(root, "spy", db, limits)
		store.OnAppend(func(records int) { appended.Add(int32(records)) })
		require.NoError(t, root.Start(t.Context()))
		defer func() {
			_, err := root.Stop(t.Context())
			assert.NoError(t, err)
		}()
		test(t, db, store, appended)
	})
}

func appendOf(key string, seq int64, ids ...string) eventstore.Append {
	a := eventstore.Append{Stream: eventstore.Stream{Kind: "kind", Key: key}}
	for i, id := range ids {
		a.Records = append(a.Records, eventstore.Record{Seq: seq + int64(i), RequestID: id, Body: []byte("{}")})
	}
	return a
}

func TestAppendsShareABatchButNoStreamAppearsInOneTwice(t *testing.T) {
	onSpy(t, eventstore.Limits{}, func(t *testing.T, db *spy, store eventstore.LogStore, _ *atomic.Int32) {
		var callers sync.WaitGroup
		results := make([]error, 5)
		for i, key := range []string{"first", "a", "b", "a", "c"} {
			callers.Go(func() { results[i] = store.Append(t.Context(), appendOf(key, 1, "id")) })
			synctest.Wait()
		}
		callers.Wait()
		require.Equal(t, [][]string{{"first"}, {"a", "b"}, {"a", "c"}}, db.batches)
		require.Equal(t, []error{nil, nil, nil, eventstore.ErrConflict, nil}, results)
	})
}

func TestAMalformedAppendNeverReachesTheDatabase(t *testing.T) {
	onSpy(t, eventstore.Limits{AppendRecords: 3}, func(t *testing.T, db *spy, store eventstore.LogStore, _ *atomic.Int32) {
		gap, longKind := appendOf("a", 1, "x", "y"), appendOf("a", 1, "x")
		gap.Records[1].Seq++
		longKind.Stream.Kind = strings.Repeat("k", eventstore.MaxKindLength+1)
		for cause, a := range map[string]eventstore.Append{
			"records, not 0":       appendOf("a", 1),
			"records, not 4":       appendOf("a", 1, "w", "x", "y", "z"),
			"positive":             appendOf("a", 0, "x"),
			"consecutive":          gap,
			"distinct request ids": appendOf("a", 1, "x", "y", "x"),
			"bytes, not 0":         appendOf("a", 1, ""),
			"bytes, not 257":       appendOf("a", 1, strings.Repeat("x", eventstore.MaxRequestIDLength+1)),
			"not 129 and 1":        longKind,
			"not 4 and 1025":       appendOf(strings.Repeat("k", eventstore.MaxKeyLength+1), 1, "x"),
		} {
			err := store.Append(t.Context(), a)
			require.ErrorContains(t, err, cause)
			require.ErrorIs(t, err, resources.ErrNotWritten)
			require.NotErrorIs(t, err, policy.ErrUnavailable)
		}
		require.Empty(t, db.batches)
	})
}

func TestAFailedWriteHasAnUnknownOutcomeUnlessTheDriverKnows(t *testing.T) {
	onSpy(t, eventstore.Limits{}, func(t *testing.T, db *spy, store eventstore.LogStore, appended *atomic.Int32) {
		for _, db.fail = range []error{errors.New("connection reset"), resources.ErrNotWritten} {
			appended.Store(0)
			err := store.Append(t.Context(), appendOf("a", 1, "id"))
			require.ErrorIs(t, err, db.fail)
			require.ErrorIs(t, err, policy.ErrUnavailable)
			require.NotEqual(t, errors.Is(db.fail, resources.ErrNotWritten), errors.Is(err, resources.ErrOutcomeUnknown))
			require.EqualValues(t, 1, appended.Load(), "listeners hear of what may have been added, before the writer does")
		}
	})
}

func TestAMuteLogTimesOutAsUnavailableButALostClaimIsNoOutage(t *testing.T) {
	onSpy(t, eventstore.Limits{Timeout: time.Minute}, func(t *testing.T, _ *spy, store eventstore.LogStore, _ *atomic.Int32) {
		began := time.Now()
		_, err := store.ReadLog(t.Context(), "", 0)
		require.NoError(t, err, "an empty page needs no database")
		_, err = store.ReadLog(t.Context(), "", 1)
		require.ErrorIs(t, err, policy.ErrUnavailable)
		require.Equal(t, time.Minute, time.Since(began))

		err = store.SaveCheckpoint(t.Context(), "name", "", "1")
		require.ErrorIs(t, err, eventstore.ErrClaimed)
		require.NotErrorIs(t, err, policy.ErrUnavailable)
	})
}

func TestOnlyAStreamsLatestSnapshotIsEncodedAndAnOversizedOneIsLeftOut(t *testing.T) {
	onSpy(t, eventstore.Limits{SnapshotBytes: 4}, func(t *testing.T, db *spy, store eventstore.LogStore, _ *atomic.Int32) {
		var encoded []string
		save := func(key string, seq int64, body string) {
			require.True(t, store.SaveSnapshot(eventstore.Stream{Key: key}, seq, func() []byte {
				encoded = append(encoded, body)
				return []byte(body)
			}))
			synctest.Wait()
		}
		save("first", 1, "1")
		save("a", 2, "new")
		save("a", 1, "old")
		save("b", 1, "large")
		time.Sleep(time.Minute)
		synctest.Wait()
		require.ElementsMatch(t, []string{"1", "new", "large"}, encoded)
		require.Equal(t, [][]string{{"first"}, {"a"}}, db.batches)
	})
}
