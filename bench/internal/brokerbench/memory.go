package brokerbench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/peak"
	"github.com/lull-go/lull/supervisor"
)

const memoryLooks = 10

// backlogMemory compares lull's memory while it works through a backlog with that for a tenth of it.
// The tenth must be several times the intake's demand.
func backlogMemory(name, broker string, records int, open openTopic) bench.Workload {
	sizes := peak.Sizes(records)
	return peak.Compare(bench.Workload{
		Name: name, About: "peak memory under a backlog in " + broker + ", against a tenth of that backlog", Runs: 3,
		Prepare: func(context.Context) (bench.Trial, error) {
			return bench.Trial{
				Settings: fmt.Sprintf("defaults, %d records, a 3 ms handler", records),
				Run: func(ctx context.Context, engine string) (bench.Sample, error) {
					topic, err := open(ctx)
					if err != nil {
						return bench.Sample{}, err
					}
					sample, err := peakOnce(ctx, topic, sizes[engine])
					return sample, errors.Join(err, topic.close())
				},
			}, nil
		},
	})
}

// peakOnce looks at the live heap at even steps through the backlog. The handler is slower than
// any broker, so the demand stays full. A broker within the process is in the baseline.
func peakOnce(ctx context.Context, topic brokerTopic, records int) (bench.Sample, error) {
	if err := topic.fill(ctx, records); err != nil {
		return bench.Sample{}, err
	}
	t := newHandler(3 * time.Millisecond)
	heap := peak.Watch()
	err := withService(ctx, topic.attach, t, func(*supervisor.Root) error {
		for look := 1; look <= memoryLooks; look++ {
			if err := t.Await(ctx, records*look/memoryLooks); err != nil {
				return err
			}
			heap.Look()
		}
		return nil
	})
	return bench.Sample{Figures: bench.Figures{peak.Bytes: heap.Most()}, Faults: t.Faults(records)}, err
}
