package storebench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/bench"
)

const (
	tenth                         = "tenth" // lull, on a stream a tenth as long
	peakBytes        bench.Metric = "peak_bytes"
	eventsPerCommand              = 10
	heapSamples                   = 20
)

// coldLoad reads a long stream that has no snapshot. Its memory must not grow with the length.
func coldLoad(events int) bench.Workload {
	lengths := map[string]int{bench.Lull: events, tenth: events / 10} // by engine, which is also the key
	return bench.Workload{
		Name: "store-load", About: fmt.Sprintf("a cold load of %d events from SQLite, and of a tenth of that", events),
		Engines: []string{bench.Lull, tenth}, Runs: 1,
		Targets: []bench.Target{{Metric: peakBytes, Peers: []string{tenth}, Bound: 1.2}},
		Prepare: func(ctx context.Context) (bench.Trial, error) {
			at, release, err := sqlite.locate()
			if err != nil {
				return bench.Trial{}, err
			}
			if err := fill(ctx, at, lengths); err != nil {
				return bench.Trial{}, cmp.Or(err, release())
			}
			return bench.Trial{
				Run:      func(ctx context.Context, key string) (bench.Sample, error) { return reload(ctx, at, key, lengths[key]) },
				Close:    release,
				Settings: fmt.Sprintf("%d events a command, no snapshot, AskTimeout raised; the rate is of events", eventsPerCommand),
			}, nil
		},
	}
}

func fill(ctx context.Context, at string, lengths map[string]int) error {
	b := bank()
	b.SnapshotEvery = math.MaxInt
	b.Decide = func(aggregate.Meta, account, deposit) ([]deposited, error) {
		return slices.Repeat([]deposited{{1}}, eventsPerCommand), nil
	}
	a, err := startAggregates(ctx, sqlite, at, b)
	for key, events := range lengths {
		for i := 0; err == nil && i < events; i += eventsPerCommand {
			err = a.kind.Tell(ctx, key, deposit{})
		}
	}
	return cmp.Or(err, a.close())
}

// reload looks at the live heap from inside Evolve, where all that the load holds is reachable.
func reload(ctx context.Context, at, key string, events int) (bench.Sample, error) {
	var peak uint64
	b := bank()
	b.Actors.AskTimeout = 10 * time.Minute
	b.Evolve = func(a account, e deposited) account {
		if a.Balance%int64(events/heapSamples) == 0 {
			peak = max(peak, liveHeap())
		}
		return evolve(a, e)
	}
	a, err := startAggregates(ctx, sqlite, at, b)
	if err != nil {
		return bench.Sample{}, err
	}
	var balance int64
	sample, err := bench.Measure(ctx, func() (int, error) {
		result, err := a.kind.Read(ctx, key)
		balance = result.State.Balance
		return events, err
	})
	if err = cmp.Or(err, a.close()); err != nil {
		return sample, err
	}
	sample.Figures[peakBytes] = float64(peak)
	sample.Faults = bench.Faults{Lost: max(int64(events)-balance, 0), Misordered: max(balance-int64(events), 0)}
	return sample, nil
}
