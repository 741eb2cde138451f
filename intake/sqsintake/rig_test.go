package sqsintake_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/sqsintake"
	"github.com/lull-go/lull/internal/sqsfake"
	"github.com/lull-go/lull/internal/sqswire"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

const (
	fifo     = "orders.fifo"
	standard = "orders"
)

// rig is a queue, and what the services on it have handled.
type rig struct {
	*sqsfake.Queue
	t *testing.T

	mu    sync.Mutex
	began []string
}

type handler = func(ctx context.Context, body string) error

func newRig(t *testing.T, name string) *rig {
	r := &rig{Queue: sqsfake.New(t, name), t: t}
	r.Latency = 5 * time.Millisecond
	return r
}

func (r *rig) publish(messages ...producer.Message) {
	wire := sqswire.Queue{Address: r.URL(), KeyAttribute: "key"}
	for _, m := range messages {
		r.Put(wire.Encode(m))
	}
}

// put stores messages, each under its first letter as the key.
func (r *rig) put(bodies ...string) {
	for _, body := range bodies {
		r.publish(producer.Message{Key: body[:1], Value: []byte(body)})
	}
}

func (r *rig) build(cfg sqsintake.Config, handle handler) *supervisor.Root {
	root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})
	r.t.Cleanup(func() { _, _ = root.Force() })
	kind := actors.New(root, "order", func(string) actors.Func[string, struct{}] {
		return func(ctx context.Context, body string) (struct{}, error) {
			r.mu.Lock()
			r.began = append(r.began, body)
			r.mu.Unlock()
			return struct{}{}, handle(ctx, body)
		}
	}, actors.Config{})
	sqsintake.New(root, cfg, intake.To(kind, func(record *intake.Record) (string, error) { return string(record.Value), nil }))
	return root
}

func (r *rig) start(cfg sqsintake.Config, handle handler) *supervisor.Root {
	cfg.Client, cfg.Queue = r.Queue, r.URL()
	root := r.build(cfg, handle)
	require.NoError(r.t, root.Start(context.Background()))
	return root
}

func (r *rig) stop(root *supervisor.Root) {
	report, err := root.Stop(context.Background())
	require.NoError(r.t, err)
	require.Equal(r.t, shutdown.Clean, report.Outcome)
}

func (r *rig) attempts() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.began)
}

// left returns, for each message in the queue, how much longer it is hidden.
func (r *rig) left() map[string]time.Duration {
	hidden := map[string]time.Duration{}
	for _, m := range r.Messages() {
		hidden[*m.MessageBody] = max(time.Until(m.HiddenUntil), 0)
	}
	return hidden
}

func (r *rig) awaitEmpty() {
	for deadline := time.Now().Add(time.Hour); len(r.Messages()) > 0; time.Sleep(100 * time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "the queue was never emptied")
	}
}

func (r *rig) received() []string { return slices.Concat(r.Batches(sqsfake.Receive)...) }

func taking(d time.Duration) handler {
	return func(ctx context.Context, _ string) error {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
}
