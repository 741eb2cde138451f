package storebench

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/segmentio/kafka-go"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/kafkatopic"
	"github.com/lull-go/lull/bench/internal/tally"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/resources/producer"
)

// backlogs is how many records each engine reads, so that it takes a second or two.
type backlogs struct{ lull, peer int }

// fromKafka has each engine apply a backlog of commands to an empty database.
func fromKafka(keys int, records backlogs) bench.Workload {
	run := func(ctx context.Context, engine string) (bench.Sample, error) {
		topic, err := kafkatopic.New(ctx, 1)
		if err != nil {
			return bench.Sample{}, err
		}
		b := &backlog{topic: topic, keys: keys, records: records.peer, tally: tally.New(keys)}
		apply := b.applyInLanes
		if engine == bench.Lull {
			b.records, apply = records.lull, b.applyInAggregates
		}
		sample, err := sqlite.afresh(func(at string) (bench.Sample, error) {
			if err := b.publish(ctx); err != nil {
				return bench.Sample{}, err
			}
			return apply(ctx, at)
		})
		return sample, errors.Join(err, topic.Close())
	}
	return bench.Workload{
		Name: "kafka-sqlite", About: fmt.Sprintf("commands from one Kafka partition: %s, %s", count(keys, "key"), sqlite.about),
		Engines: []string{bench.Lull, kafkatopic.Lanes}, Runs: 3,
		Prepare: func(context.Context) (bench.Trial, error) {
			return bench.Trial{Run: run, Settings: fmt.Sprintf("default settings, random request ids; %d records for lull and %d for its peer", records.lull, records.peer)}, nil
		},
	}
}

// backlog is one run's commands. Record n deposits n+1, so a command shows its place in the order.
type backlog struct {
	topic         *kafkatopic.Topic
	keys, records int
	tally         *tally.Tally
}

const group = "bank"

func (b *backlog) publish(ctx context.Context) error {
	messages := make([]producer.Message, b.records)
	for n := range messages {
		messages[n] = producer.Message{ID: rand.Text(), Key: tally.Key(n, b.keys), Value: fmt.Appendf(nil, `{"Amount":%d}`, n+1)}
	}
	return b.topic.Publish(ctx, messages)
}

func (b *backlog) count(d deposit) { b.tally.Count(int(d.Amount) - 1) }

// applyInAggregates counts a command as it is decided. Its offset is committed only once it is durable.
func (b *backlog) applyInAggregates(ctx context.Context, at string) (bench.Sample, error) {
	counting := bank()
	counting.Decide = func(m aggregate.Meta, a account, d deposit) ([]deposited, error) {
		b.count(d)
		return decide(m, a, d)
	}
	a := newAggregates(sqlite, at, counting)
	b.topic.Attach(a.root, group, intake.To(a.kind, intake.JSON[deposit]))
	if err := a.root.Start(ctx); err != nil {
		return bench.Sample{}, err
	}
	sample, err := b.measure(ctx, a)
	return sample, cmp.Or(err, a.close())
}

// applyInLanes is the usual service. It counts a command once that is durable.
func (b *backlog) applyInLanes(ctx context.Context, at string) (sample bench.Sample, _ error) {
	s, err := open(ctx, sqlite, at, direct)
	if err != nil {
		return sample, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	apply := func(m kafka.Message) {
		var d deposit
		err := cmp.Or(ctx.Err(), json.Unmarshal(m.Value, &d))
		if err == nil {
			_, err = s.deposit(ctx, string(m.Key), string(m.Headers[0].Value), d)
		}
		if err != nil {
			fail(err)
			return
		}
		b.count(d)
	}
	err = kafkatopic.WithReader(ctx, b.topic, group, kafkatopic.Lanes, func(m kafka.Message) kafka.Message { return m }, apply, func() (err error) {
		sample, err = b.measure(ctx, s)
		return err
	})
	return sample, cmp.Or(err, s.close())
}

func (b *backlog) measure(ctx context.Context, s service) (bench.Sample, error) {
	sample, err := b.tally.Measure(ctx, b.records, func() error { return b.topic.AwaitCommit(ctx, group, b.records) })
	if err == nil && !sample.Faults.Any() {
		sample.Faults, err = b.audit(ctx, s)
	}
	return sample, err
}

// audit compares each key's stored balance with the sum of its records.
func (b *backlog) audit(ctx context.Context, s service) (faults bench.Faults, _ error) {
	for key := range b.keys {
		balance, err := s.stored(ctx, tally.Key(key, b.keys))
		if err != nil {
			return faults, err
		}
		for n := key; n < b.records; n += b.keys {
			balance -= int64(n + 1)
		}
		if balance < 0 {
			faults.Lost++
		} else if balance > 0 {
			faults.Misordered++
		}
	}
	return faults, nil
}
