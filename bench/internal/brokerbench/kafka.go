package brokerbench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/kafkatopic"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/supervisor"
)

// Kafka returns the workloads on Kafka. They use the brokers in $LULL_TEST_KAFKA, with commas
// between, or else one within the process.
func Kafka() []bench.Workload {
	faster := func(times float64, peer string) bench.Target {
		return bench.Target{Metric: bench.OpsPerSec, Peers: []string{peer}, Bound: times}
	}
	open := func(partitions int) openTopic {
		return func(ctx context.Context) (brokerTopic, error) {
			topic, err := kafkatopic.New(ctx, partitions)
			if err != nil {
				return brokerTopic{}, err
			}
			return onKafka(topic, "bench"), nil
		}
	}
	return []bench.Workload{{
		Name: "kafka-empty", About: "one Kafka partition, 1,000 keys, an empty handler", Runs: 3,
		Engines: []string{bench.Lull, kafkatopic.Loop}, Targets: []bench.Target{faster(1, kafkatopic.Loop)},
		Prepare: kafkaRates(0, map[string]int{bench.Lull: 1_000_000, kafkatopic.Loop: 1_000_000}),
	}, {
		Name: "kafka-blocking", About: "one Kafka partition, 1,000 keys, the handler sleeps 1 ms", Runs: 3,
		Engines: []string{bench.Lull, kafkatopic.Loop, kafkatopic.Lanes}, Targets: []bench.Target{faster(200, kafkatopic.Loop), faster(4, kafkatopic.Lanes)},
		Prepare: kafkaRates(time.Millisecond, map[string]int{bench.Lull: 800_000, kafkatopic.Loop: 2000, kafkatopic.Lanes: 50_000}),
	},
		stopUnderLoad("kafka-stop", "Kafka", open(4)),
		backlogMemory("kafka-backlog", "Kafka", 1_000_000, open(1)),
	}
}

func onKafka(topic *kafkatopic.Topic, group string) brokerTopic {
	return brokerTopic{publish: topic.Publish, close: topic.Close, attach: func(root *supervisor.Root, route intake.Route) {
		topic.Attach(root, group, route)
	}}
}

// kafkaRates has each engine read a backlog that takes it a second or two, as a new group each run.
func kafkaRates(cost time.Duration, backlogs map[string]int) func(context.Context) (bench.Trial, error) {
	return func(ctx context.Context) (bench.Trial, error) {
		topics := map[int]*kafkatopic.Topic{}
		closeAll := func() (err error) {
			for _, topic := range topics {
				err = errors.Join(err, topic.Close())
			}
			return err
		}
		for _, n := range backlogs {
			if topics[n] != nil {
				continue
			}
			topic, err := kafkatopic.New(ctx, 1)
			if err == nil {
				topics[n], err = topic, onKafka(topic, "").fill(ctx, n)
			}
			if err != nil {
				return bench.Trial{}, errors.Join(err, closeAll())
			}
		}
		runs := 0
		run := func(ctx context.Context, engine string) (sample bench.Sample, err error) {
			runs++
			n, group, t := backlogs[engine], fmt.Sprint("bench-", runs), newHandler(cost)
			topic := topics[n]
			measure := func() (err error) {
				sample, err = t.Measure(ctx, n, func() error { return topic.AwaitCommit(ctx, group, n) })
				return err
			}
			if engine == bench.Lull {
				err = withService(ctx, onKafka(topic, group).attach, t, func(*supervisor.Root) error { return measure() })
			} else {
				err = kafkatopic.WithReader(ctx, topic, group, engine, func(m kafka.Message) []byte { return m.Value }, t.handle, measure)
			}
			return sample, err
		}
		return bench.Trial{Run: run, Close: closeAll, Settings: fmt.Sprintf("defaults; commits every %v; records %v", kafkatopic.CommitInterval, backlogs)}, nil
	}
}
