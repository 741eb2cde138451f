package brokerbench

import (
	"context"
	"errors"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// attachFunc registers an intake with its default settings.
type attachFunc func(root *supervisor.Root, route intake.Route)

// brokerTopic is a new topic, stream or queue, with a group that has read nothing.
type brokerTopic struct {
	// publish returns once the broker has the messages, with each key's in order.
	publish func(ctx context.Context, messages []producer.Message) error
	// attach joins the one group each time.
	attach attachFunc
	close  func() error
}

// openTopic makes a topic for one run. Its error wraps bench.ErrSkipped if there is no server.
type openTopic func(ctx context.Context) (brokerTopic, error)

// fill publishes the first n numbered messages.
func (b brokerTopic) fill(ctx context.Context, n int) error {
	const atOnce = 10_000
	for first := 0; first < n; first += atOnce {
		if err := b.publish(ctx, numberedMessages(first, min(atOnce, n-first))); err != nil {
			return err
		}
	}
	return nil
}

// withService runs lull, with default settings and the handler, until during returns.
func withService(ctx context.Context, attach attachFunc, t *handler, during func(*supervisor.Root) error) error {
	root := supervisor.New(supervisor.Config{})
	kind := actors.New(root, "tally", func(string) actors.Func[[]byte, struct{}] {
		return func(_ context.Context, value []byte) (struct{}, error) {
			t.handle(value)
			return struct{}{}, nil
		}
	}, actors.Config{})
	attach(root, intake.To(kind, func(r *intake.Record) ([]byte, error) { return r.Value, nil }))
	if err := root.Start(ctx); err != nil {
		return err
	}
	err := during(root)
	_, stopErr := root.Stop(context.WithoutCancel(ctx))
	return errors.Join(err, stopErr)
}
