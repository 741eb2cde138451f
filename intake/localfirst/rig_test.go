package localfirst

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/internal/fakebroker"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// lag is how long a record takes to come back from the broker.
const lag = time.Second

// member is one process's view of a queue.
type member struct {
	*fakebroker.Queue
	lag, answer time.Duration // of a fetch, and of a write
	elsewhere   atomic.Bool   // another process owns the queue
	revoke      atomic.Pointer[context.CancelFunc]
}

func (m *member) Owns(string) bool { return !m.elsewhere.Load() }

func (m *member) Serve(ctx context.Context, feed *intake.Feed) error {
	for ctx.Err() == nil {
		if m.elsewhere.Load() {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		term, revoke := context.WithCancel(ctx)
		m.revoke.Store(&revoke)
		feed.Consume(term, "part", lagging{m.Reader(), m.lag})
	}
	return nil
}

func (m *member) moveAway() {
	m.elsewhere.Store(true)
	(*m.revoke.Load())()
	synctest.Wait()
}

type lagging struct {
	intake.Reader
	lag time.Duration
}

func (l lagging) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	records, err := l.Reader.Fetch(ctx, room)
	select {
	case <-time.After(l.lag):
	case <-ctx.Done():
	}
	return records, err
}

func (m *member) attach(root *supervisor.Root, route intake.Route, cfg Config, demand intake.Config) *Bus {
	cfg.Producer = producer.New(root, producer.Broker{Name: "fake"}, resources.WriterConfig[producer.Message]{
		Write: func(ctx context.Context, batch []producer.Message, _ []error) error {
			defer time.Sleep(m.answer)
			return m.Publish(ctx, batch)
		},
	})
	cfg.Intake = func(route intake.Route) *intake.Intake { return intake.New(root, m, route, demand) }
	return New(root, "test", route, cfg)
}

// rig is a service with a bus. A message is its key's letter and a number, such as "a1".
type rig struct {
	*member
	t      *testing.T
	root   *supervisor.Root
	bus    *Bus
	handle func(context.Context, string) error

	mu      sync.Mutex
	handled []string // with a "*" after those that came locally
}

func start(t *testing.T, m *member, cfg Config) *rig {
	r := &rig{member: m, t: t, root: supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})}
	kind := actors.New(r.root, "test", func(string) *rig { return r }, actors.Config{})
	decode := func(record *intake.Record) (string, error) { return string(record.Value), nil }
	r.bus = m.attach(r.root, intake.To(kind, decode), cfg, intake.Config{})
	require.NoError(t, r.root.Start(t.Context()))
	t.Cleanup(func() { _, _ = r.root.Force() })
	synctest.Wait()
	return r
}

// warm runs a test on a service that has seen a message of key a come back.
func warm(t *testing.T, cfg Config, test func(*testing.T, *rig)) {
	fakeclock.Test(t, func(t *testing.T) {
		r := start(t, &member{Queue: new(fakebroker.Queue), lag: lag}, cfg)
		r.publish("a0")
		require.Equal(t, []string{"a0"}, r.after(2*lag))
		test(t, r)
	})
}

func (r *rig) successor() *rig { return start(r.t, &member{Queue: r.Queue, lag: lag}, Config{}) }

func (r *rig) Receive(ctx context.Context, value string) (none struct{}, err error) {
	if r.handle != nil {
		if err := r.handle(ctx, value); err != nil {
			return none, err
		}
	}
	if origin, _ := actors.OriginOf(ctx); strings.HasPrefix(origin.Source, "bus ") {
		value += "*"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handled = append(r.handled, value)
	return none, nil
}

func messageOf(value string) producer.Message {
	return producer.Message{Key: value[:1], Value: []byte(value)}
}

func (r *rig) publish(values ...string) {
	for _, value := range values {
		require.NoError(r.t, r.bus.Publish(context.Background(), messageOf(value)))
	}
	synctest.Wait()
}

// after returns what has been handled by then, since it was last called.
func (r *rig) after(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() { r.handled = nil }()
	return slices.Clone(r.handled)
}

func taking(d time.Duration) func(context.Context, string) error {
	return func(ctx context.Context, _ string) error {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
}
