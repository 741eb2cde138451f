package engines

import (
	"context"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/supervisor"
)

type lull struct {
	root *supervisor.Root
	kind *actors.Kind[bench.Message, struct{}]
}

type lullActor func(bench.Message)

func (handle lullActor) Receive(_ context.Context, m bench.Message) (struct{}, error) {
	handle(m)
	return struct{}{}, nil
}

func openLull(s bench.Setup) (bench.Dispatcher, error) {
	root := supervisor.New(supervisor.Config{})
	kind := actors.New(root, "bench", func(string) lullActor { return s.Handle }, actors.Config{
		KeyCapacity: s.KeyCapacity, Capacity: s.Capacity, Concurrency: s.Concurrency, MaxResident: s.MaxResident,
	})
	return &lull{root, kind}, root.Start(context.Background())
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
	return err
}
