package keybench

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/peak"
	"github.com/lull-go/lull/bench/internal/tally"
	"github.com/lull-go/lull/supervisor"
)

const heapLooks = 10

// churn sends to keys that never return. Even a tenth of them must be well past the resident cap.
func churn(keys int, cfg actors.Config) bench.Workload {
	sizes := peak.Sizes(keys)
	return peak.Compare(bench.Workload{
		Name: "churn-memory", About: fmt.Sprintf("peak memory over %d distinct keys, against a tenth of them; both pass the resident cap", keys), Runs: 1,
		Prepare: func(context.Context) (bench.Trial, error) {
			return bench.Trial{
				Run: func(ctx context.Context, engine string) (bench.Sample, error) {
					return churnOnce(ctx, sizes[engine], cfg)
				},
				Settings: "defaults, one sender, two messages a key; the rate includes the looks at the heap",
			}, nil
		},
	})
}

func churnOnce(ctx context.Context, keys int, cfg actors.Config) (bench.Sample, error) {
	t := tally.New(keys)
	heap := peak.Watch()
	root := supervisor.New(supervisor.Config{})
	kind := newKind(root, cfg, t.Count)
	if err := root.Start(ctx); err != nil {
		return bench.Sample{}, err
	}
	sample, err := bench.Measure(ctx, func() (int, error) {
		for n := range keys {
			key := tally.Key(n, keys)
			if err := cmp.Or(kind.Tell(ctx, key, n), kind.Tell(ctx, key, n+keys)); err != nil {
				return 0, err
			}
			if (n+1)%(keys/heapLooks) == 0 {
				heap.Look()
			}
		}
		return 2 * keys, t.Await(ctx, 2*keys)
	})
	_, stopErr := root.Stop(context.WithoutCancel(ctx))
	if err = cmp.Or(err, stopErr); err != nil {
		return sample, err
	}
	sample.Figures[peak.Bytes], sample.Faults = heap.Most(), t.Faults(2*keys)
	return sample, nil
}
