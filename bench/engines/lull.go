package engines

import (
	"context"
	"errors"
	"log/slog"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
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
	return startLull(new(lull), s, supervisor.Config{}, policy.Policy{}, func(string) lullActor { return s.Handle })
}

// flowActor leaves retries to the kind's policy, and sends to its own kind.
type flowActor struct {
	engine *lull
	try    func(bench.Message) (bench.Keyed, error)
	unsent bench.Keyed // kept after a send that was refused, so that the retry only sends
}

func (a *flowActor) Receive(ctx context.Context, m bench.Message) (_ struct{}, err error) {
	next := a.unsent
	if next.Key == "" {
		next, err = a.try(m)
	}
	if next.Key != "" {
		if err = a.engine.kind.Tell(ctx, next.Key, next.Message); err == nil {
			next = bench.Keyed{}
		}
		a.unsent = next
	}
	return struct{}{}, err
}

// openLullFlow logs no failures, as the peers do not.
func openLullFlow(s bench.Setup, flow bench.Flow) (bench.Dispatcher, error) {
	l := new(lull)
	return startLull(l, s, supervisor.Config{Logger: slog.New(slog.DiscardHandler)}, policy.Policy{Backoff: flow.Backoff},
		func(string) *flowActor { return &flowActor{engine: l, try: flow.Try} })
}

func startLull[A actors.Actor[bench.Message, struct{}]](l *lull, s bench.Setup, cfg supervisor.Config, onFailure policy.Policy, spawn func(string) A) (bench.Dispatcher, error) {
	l.stopMetrics = func(context.Context) error { return nil }
	if s.Metrics {
		meters := newMeters()
		cfg.MeterProvider, l.stopMetrics = meters, meters.Shutdown
	}
	l.root = supervisor.New(cfg)
	l.kind = actors.New(l.root, "bench", spawn, actors.Config{
		KeyCapacity: s.KeyCapacity, Capacity: s.Capacity, Concurrency: s.Concurrency, MaxResident: s.MaxResident, Policy: onFailure,
	})
	return l, l.root.Start(context.Background())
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
