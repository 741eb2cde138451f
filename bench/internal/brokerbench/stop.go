package brokerbench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/supervisor"
)

const (
	stopTime bench.Metric = "stop_ns"

	stopRate = 10_000 // records a second
	stopTick = 5 * time.Millisecond
	// stopBound is the default quiet period and 250 ms.
	stopBound = 350 * time.Millisecond
)

// stopUnderLoad stops a service while records keep coming, and has a successor handle the rest, so
// that a record which was lost or repeated shows as a fault.
func stopUnderLoad(name, broker string, open openTopic) bench.Workload {
	return bench.Workload{
		Name: name, About: "a stop under 10,000 records/s from " + broker + ", 1,000 keys, a 1 ms handler",
		Engines: []string{bench.Lull}, Runs: 3,
		Targets: []bench.Target{{Metric: stopTime, Bound: float64(stopBound)}},
		Prepare: func(ctx context.Context) (bench.Trial, error) {
			probe, err := open(ctx)
			if err != nil {
				return bench.Trial{}, err
			}
			return bench.Trial{Settings: "defaults", Run: func(ctx context.Context, _ string) (bench.Sample, error) {
				topic, err := open(ctx)
				if err != nil {
					return bench.Sample{}, err
				}
				sample, err := stopOnce(ctx, topic)
				return sample, errors.Join(err, topic.close())
			}}, probe.close()
		},
	}
}

func stopOnce(ctx context.Context, topic brokerTopic) (sample bench.Sample, err error) {
	t := newHandler(time.Millisecond)
	var published int
	var publishErr error
	stopped, quiet := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(quiet)
		published, publishErr = publishSteadily(ctx, topic, stopped)
	}()
	err = withService(ctx, topic.attach, t, func(root *supervisor.Root) error {
		if err := t.Await(ctx, stopRate/2); err != nil {
			return err
		}
		began := time.Now()
		_, err := root.Stop(ctx)
		sample.Figures = bench.Figures{stopTime: float64(time.Since(began))}
		return err
	})
	close(stopped)
	<-quiet
	if err = errors.Join(err, publishErr); err != nil {
		return sample, err
	}
	err = withService(ctx, topic.attach, t, func(*supervisor.Root) error { return t.Await(ctx, published) })
	sample.Faults = t.Faults(published)
	return sample, err
}

// publishSteadily keeps to the rate until it is told to stop, and returns how many it published.
func publishSteadily(ctx context.Context, topic brokerTopic, stop <-chan struct{}) (published int, err error) {
	tick := time.NewTicker(stopTick)
	defer tick.Stop()
	for began := time.Now(); ; {
		select {
		case <-stop:
			return published, nil
		case <-tick.C:
		}
		due := int(time.Since(began).Seconds() * stopRate)
		if err := topic.publish(ctx, numberedMessages(published, due-published)); err != nil {
			return published, fmt.Errorf("publish: %w", err)
		}
		published = due
	}
}
