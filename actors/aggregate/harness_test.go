package aggregate_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// account is a state that Evolve changes in place.
type account struct {
	Balance int
	Notes   map[string]int // how often each was applied
}

type move struct {
	By   int
	Note string
}

type moved move

type (
	accounts = aggregate.Kind[account, move, moved]
	behavior = aggregate.Behavior[account, move, moved]
	result   = aggregate.Result[account, moved]
)

var (
	errShort = errors.New("insufficient funds")
	ctx      = context.Background()
	id       = aggregate.RequestID
	stream   = eventstore.Stream{Kind: "account", Key: "a"}
)

func bank() behavior {
	return behavior{
		Decide: func(_ aggregate.Meta, a account, m move) ([]moved, error) {
			switch {
			case m.Note == "panic in Decide":
				panic(m.Note)
			case a.Balance+m.By < 0:
				return nil, fmt.Errorf("%w: it holds %d", errShort, a.Balance)
			}
			return []moved{moved(m)}, nil
		},
		Evolve: func(a account, e moved) account {
			if a.Notes == nil {
				a.Notes = map[string]int{}
			}
			a.Balance += e.By
			if a.Notes[e.Note]++; e.Note == "panic in Evolve" {
				panic(e.Note)
			}
			return a
		},
		Events: []moved{{}},
	}
}

// fault is what becomes of one write.
type fault int

const (
	healthy     fault = iota
	refused           // not stored, and known not to be
	lost              // not stored, and no reply
	unconfirmed       // stored, and no reply
	late              // no reply, and it arrives just before the next write
	stray             // no reply, and it arrives when the test lands it
)

// database is a store that outlives its runtimes, counts their calls and fails as it is told.
type database struct {
	memstore.Database
	writes, reads, loaded atomic.Int64
	readsFail             atomic.Bool

	mu           sync.Mutex
	faults       []fault
	late, strays []eventstore.Append
	held         chan struct{}
}

// fail gives the fates of the next writes.
func (d *database) fail(faults ...fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults = faults
}

// hold makes writes wait until release is called.
func (d *database) hold() (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	held := make(chan struct{})
	d.held = held
	return func() { close(held) }
}

func (d *database) land(appends *[]eventstore.Append) {
	for _, a := range *appends {
		_ = d.Database.Append(ctx, []eventstore.Append{a}, make([]error, 1))
	}
	*appends = nil
}

func (d *database) landStrays() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.land(&d.strays)
}

func (d *database) Append(ctx context.Context, batch []eventstore.Append, results []error) error {
	d.mu.Lock()
	held, fate := d.held, healthy
	if len(d.faults) > 0 {
		fate, d.faults = d.faults[0], d.faults[1:]
	}
	d.mu.Unlock()
	if held != nil {
		<-held
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writes.Add(1)
	d.land(&d.late)
	switch fate {
	case healthy:
		return d.Database.Append(ctx, batch, results)
	case refused:
		return fmt.Errorf("%w: connection refused", resources.ErrNotWritten)
	case unconfirmed:
		d.land(&batch)
	case late:
		d.late = slices.Clone(batch)
	case stray:
		d.strays = append(d.strays, batch...)
	case lost:
	}
	return context.DeadlineExceeded
}

func (d *database) Load(ctx context.Context, s eventstore.Stream, after int64, limit int) ([]eventstore.Record, error) {
	if d.reads.Add(1); d.readsFail.Load() {
		return nil, errors.New("connection reset")
	}
	records, err := d.Database.Load(ctx, s, after, limit)
	d.loaded.Add(int64(len(records)))
	return records, err
}

func (d *database) Find(ctx context.Context, s eventstore.Stream, ids []string) ([]eventstore.Record, error) {
	d.reads.Add(1)
	return d.Database.Find(ctx, s, ids)
}

func (d *database) LoadSnapshot(ctx context.Context, s eventstore.Stream) (eventstore.Snapshot, error) {
	d.reads.Add(1)
	return d.Database.LoadSnapshot(ctx, s)
}

func (d *database) records() []eventstore.Record {
	records, _ := d.Database.Load(ctx, stream, 0, 1<<30)
	return records
}

func newRoot() *supervisor.Root {
	return supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod, Logger: slog.New(slog.DiscardHandler)})
}

// startWith starts a runtime of its own on the database. Calling it again is a restart, or a second process.
func startWith[S, C, E any](t *testing.T, db *database, limits eventstore.Limits, b aggregate.Behavior[S, C, E]) *aggregate.Kind[S, C, E] {
	t.Helper()
	root := newRoot()
	kind := aggregate.New(root, stream.Kind, eventstore.New(root, "test", db, limits), b)
	require.NoError(t, root.Start(ctx))
	t.Cleanup(func() {
		_, err := root.Stop(ctx)
		require.NoError(t, err)
	})
	return kind
}

func start[S, C, E any](t *testing.T, db *database, b aggregate.Behavior[S, C, E]) *aggregate.Kind[S, C, E] {
	t.Helper()
	return startWith(t, db, eventstore.Limits{}, b)
}

// bubble runs a test on a virtual clock, with an empty database.
func bubble(t *testing.T, test func(*testing.T, *database)) {
	fakeclock.Test(t, func(t *testing.T) { test(t, new(database)) })
}

func ask[S, C, E any](t *testing.T, k *aggregate.Kind[S, C, E], command C, opts ...aggregate.Option) aggregate.Result[S, E] {
	t.Helper()
	r, err := k.Ask(ctx, "a", command, opts...)
	require.NoError(t, err)
	return r
}

func read[S, C, E any](t *testing.T, k *aggregate.Kind[S, C, E]) S {
	t.Helper()
	r, err := k.Read(ctx, "a")
	require.NoError(t, err)
	return r.State
}

func errOf[R any](_ R, err error) error { return err }

type answer struct {
	result
	err error
}

// askLater returns once the command is queued, or has gone as far as it can.
func askLater(k *accounts, m move, opts ...aggregate.Option) <-chan answer {
	answers := make(chan answer, 1)
	go func() {
		r, err := k.Ask(ctx, "a", m, opts...)
		answers <- answer{r, err}
	}()
	synctest.Wait()
	return answers
}

// busy stores one event, and keeps the key busy with that until release is called. What is sent
// meanwhile is handled as one batch.
func busy(t *testing.T, db *database, k *accounts) (release func()) {
	release = db.hold()
	require.NoError(t, k.Tell(ctx, "a", move{Note: "first"}))
	synctest.Wait()
	return release
}

// parcel is a record from a broker.
type parcel struct {
	move
	origin actors.Origin
	fates  chan actors.Fate
}

func deliver(t *testing.T, k *accounts, m move, origin actors.Origin) <-chan actors.Fate {
	p := parcel{m, origin, make(chan actors.Fate, 1)}
	require.NoError(t, k.Deliver(ctx, "a", p))
	return p.fates
}

func (p parcel) Open() (move, error)   { return p.move, nil }
func (p parcel) Origin() actors.Origin { return p.origin }
func (parcel) Durable() bool           { return true }

func (p parcel) Close(fate actors.Fate) {
	if fate != actors.Deferred {
		p.fates <- fate
	}
}

type letters chan actors.DeadLetter

func (l letters) Put(_ context.Context, letter actors.DeadLetter) error { l <- letter; return nil }
