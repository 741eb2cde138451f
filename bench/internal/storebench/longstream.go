package storebench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/peak"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

const (
	longKey          = "account"
	eventsPerCommand = 10
	heapLooks        = 20
)

// streamReader registers something that reads a long stream, and returns the call that waits for it.
// It calls seen with each event's version, from where all that the reading holds is reachable.
type streamReader func(root *supervisor.Root, at string, seen func(version int64)) (read func(context.Context) error)

// coldLoad has an aggregate read a stream that has no snapshot.
func coldLoad(events int) bench.Workload {
	return longStream("store-load", "a cold load", "no snapshot, AskTimeout raised", events,
		func(root *supervisor.Root, at string, seen func(int64)) func(context.Context) error {
			b := bank()
			b.Actors.AskTimeout = 10 * time.Minute
			b.Evolve = func(a account, e deposited) account {
				a = evolve(a, e)
				seen(a.Balance)
				return a
			}
			kind := aggregate.New(root, kindName, sqlstore.OpenSQLite(root, at), b)
			return func(ctx context.Context) error {
				_, err := kind.Read(ctx, longKey)
				return err
			}
		})
}

// rebuild has a projection read the log.
func rebuild(events int) bench.Workload {
	return longStream("store-rebuild", "a projection", "a read model in memory", events,
		func(root *supervisor.Root, at string, seen func(int64)) func(context.Context) error {
			store := sqlstore.OpenSQLite(root, at)
			model := projection.NewMemory(root, kindName, store,
				projection.On(aggregate.New(root, kindName, store, bank()), func(_ context.Context, a *account, e aggregate.Recorded[deposited]) error {
					*a = evolve(*a, e.Event)
					seen(e.Version)
					return nil
				}))
			return func(ctx context.Context) error { return model.Read(ctx, func(account) {}) }
		})
}

// longStream is a workload whose memory must not grow with the length of the stream.
func longStream(name, about, settings string, events int, reader streamReader) bench.Workload {
	lengths := peak.Sizes(events) // by engine, each with a file of its own
	return peak.Compare(bench.Workload{
		Name: name, About: fmt.Sprintf("%s of %d events from SQLite, and of a tenth of that", about, events), Runs: 1,
		Prepare: func(ctx context.Context) (bench.Trial, error) {
			at, release, err := sqlite.locate()
			if err != nil {
				return bench.Trial{}, err
			}
			for engine, length := range lengths {
				if err := fill(ctx, at+engine, length); err != nil {
					return bench.Trial{}, cmp.Or(err, release())
				}
			}
			return bench.Trial{
				Run: func(ctx context.Context, engine string) (bench.Sample, error) {
					return reader.measure(ctx, at+engine, int64(lengths[engine]))
				},
				Close:    release,
				Settings: fmt.Sprintf("%d events a command, %s; the rate is of events", eventsPerCommand, settings),
			}, nil
		},
	})
}

func fill(ctx context.Context, at string, events int) error {
	b := bank()
	b.SnapshotEvery = math.MaxInt
	b.Decide = func(aggregate.Meta, account, deposit) ([]deposited, error) {
		return slices.Repeat([]deposited{{1}}, eventsPerCommand), nil
	}
	a, err := startAggregates(ctx, sqlite, at, b)
	for i := 0; err == nil && i < events; i += eventsPerCommand {
		err = a.kind.Tell(ctx, longKey, deposit{})
	}
	return cmp.Or(err, a.close())
}

func (reader streamReader) measure(ctx context.Context, at string, events int64) (bench.Sample, error) {
	var seen, misordered int64
	heap := peak.Watch()
	root := supervisor.New(supervisor.Config{})
	read := reader(root, at, func(version int64) {
		if seen++; version != seen || seen > events {
			misordered++
		}
		if seen%(events/heapLooks) == 1 {
			heap.Look()
		}
	})
	sample, err := bench.Measure(ctx, func() (int, error) {
		if err := root.Start(ctx); err != nil {
			return 0, err
		}
		return int(events), read(ctx)
	})
	_, stopErr := root.Stop(context.WithoutCancel(ctx))
	if err = cmp.Or(err, stopErr); err != nil {
		return sample, err
	}
	sample.Figures[peak.Bytes] = heap.Most()
	sample.Faults = bench.Faults{Lost: max(events-seen, 0), Misordered: misordered}
	return sample, nil
}
