package brokerbench

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/supervisor"
)

const (
	redisLoop    = "xreadgroup"
	redisBacklog = 400_000
)

// Redis returns the workloads on Redis Streams. They need a server's address in $LULL_TEST_REDIS.
func Redis() []bench.Workload {
	open := func(streams int) openTopic {
		return func(ctx context.Context) (brokerTopic, error) {
			topic, err := newRedisTopic(ctx, streams)
			if err != nil {
				return brokerTopic{}, err
			}
			return topic.as("bench"), nil
		}
	}
	return []bench.Workload{{
		Name: "redis-empty", About: "one Redis stream, 1,000 keys, an empty handler",
		Engines: []string{bench.Lull, redisLoop},
		Targets: []bench.Target{{Metric: bench.OpsPerSec, Peers: []string{redisLoop}, Bound: 1}},
		Prepare: redisRates,
	},
		stopUnderLoad("redis-stop", "Redis", open(4)),
	}
}

// redisRates has each engine read one backlog, as a new group each run.
func redisRates(ctx context.Context) (bench.Trial, error) {
	topic, err := newRedisTopic(ctx, 1)
	if err != nil {
		return bench.Trial{}, err
	}
	if err := topic.as("").fill(ctx, redisBacklog); err != nil {
		return bench.Trial{}, errors.Join(err, topic.close())
	}
	runs := 0
	run := func(ctx context.Context, engine string) (sample bench.Sample, err error) {
		runs++
		group, t := fmt.Sprint("bench-", runs), newHandler(0)
		measure := func() (err error) {
			sample, err = t.Measure(ctx, redisBacklog, func() error { return topic.awaitAcknowledged(ctx, group) })
			return err
		}
		if engine == bench.Lull {
			err = withService(ctx, topic.as(group).attach, t, func(*supervisor.Root) error { return measure() })
			return sample, err
		}
		var loop sync.WaitGroup
		var loopErr error
		loop.Go(func() { loopErr = topic.readAll(ctx, group, t) })
		err = measure()
		loop.Wait()
		return sample, errors.Join(err, loopErr)
	}
	return bench.Trial{Run: run, Close: topic.close, Settings: fmt.Sprintf("defaults; %d entries; the loop reads %d at a time", redisBacklog, redisLoopCount)}, nil
}
