package engines

import (
	"context"
	"errors"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/supervisor"
)

type lull struct {
	root        *supervisor.Root
	kind        *actors.Kind[bench.Message, struct{}]
	stopMetrics func(context.Context) error
}

type lullActor func(bench.Message)

func (handle lullActor) Receive(_ context.Context, m bench.Message) (struct{}, error) {
	handle(m)
	return struct{}{}, nil
}

func openLull(s bench.Setup) (bench.Dispatcher, error) {
	var cfg supervisor.Config
	stopMetrics := func(context.Context) error { return nil }
	if s.Metrics {
		meters := newMeters()
		cfg.MeterProvider, stopMetrics = meters, meters.Shutdown
	}
	root := supervisor.New(cfg)
	kind := actors.New(root, "bench", func(string) lullActor { return s.Handle }, actors.Config{
		KeyCapacity: s.KeyCapacity, Capacity: s.Capacity, Concurrency: s.Concurrency, MaxResident: s.MaxResident,
	})
	return &lull{root, kind, stopMetrics}, root.Start(context.Background())
}

func (l *lull) Send(key string, m bench.Message) error {
	return l.kind.Tell(context.Background(), key, m)
}

func (l *lull) SendAll(messages []bench.Keyed) error {
	_, err := l.kind.TellAll(context.Background(), messages)
	return err
}

func (l *lull) Ask(key string, m bench.Message) error {
	_, err := l.kind.Ask(context.Background(), key, m)
	return err
}

func (l *lull) Close() error {
	_, err := l.root.Stop(context.Background())
	return errors.Join(err, l.stopMetrics(context.Background()))
}
