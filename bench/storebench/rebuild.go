package storebench

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

// rebuild fills a read model from a long log. Its memory must not grow with the length.
func rebuild(events int) bench.Workload {
	lengths := map[string]int{bench.Lull: events, tenth: events / 10} // by engine, each with a log of its own
	return bench.Workload{
		Name: "store-rebuild", About: fmt.Sprintf("a projection of %d events from SQLite, and of a tenth of that", events),
		Engines: []string{bench.Lull, tenth}, Runs: 1,
		Targets: []bench.Target{{Metric: peakBytes, Peers: []string{tenth}, Bound: 1.2}},
		Prepare: func(ctx context.Context) (bench.Trial, error) {
			at, release, err := sqlite.locate()
			if err != nil {
				return bench.Trial{}, err
			}
			for engine, length := range lengths {
				if err := fill(ctx, at+engine, map[string]int{"account": length}); err != nil {
					return bench.Trial{}, cmp.Or(err, release())
				}
			}
			return bench.Trial{
				Run: func(ctx context.Context, engine string) (bench.Sample, error) {
					return project(ctx, at+engine, lengths[engine])
				},
				Close:    release,
				Settings: fmt.Sprintf("%d events a command, a read model in memory; the rate is of events", eventsPerCommand),
			}, nil
		},
	}
}

// projected is the read model.
type projected struct{ events, misordered int64 }

func project(ctx context.Context, at string, events int) (bench.Sample, error) {
	var peak uint64
	root := supervisor.New(supervisor.Config{})
	store := sqlstore.OpenSQLite(root, at)
	model := projection.NewMemory(root, "lull-bench", store,
		projection.On(aggregate.New(root, "lull-bench", store, bank()), func(_ context.Context, t *projected, e aggregate.Recorded[deposited]) error {
			if t.events++; e.Version != t.events {
				t.misordered++
			}
			if t.events%int64(events/heapSamples) == 0 {
				peak = max(peak, liveHeap())
			}
			return nil
		}))
	var got projected
	sample, err := bench.Measure(ctx, func() (int, error) {
		if err := root.Start(ctx); err != nil {
			return 0, err
		}
		return events, model.Read(ctx, func(t projected) { got = t })
	})
	_, stopErr := root.Stop(context.WithoutCancel(ctx))
	if err = cmp.Or(err, stopErr); err != nil {
		return sample, err
	}
	sample.Figures[peakBytes] = float64(peak)
	sample.Faults = bench.Faults{Lost: max(int64(events)-got.events, 0), Misordered: got.misordered}
	return sample, nil
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
