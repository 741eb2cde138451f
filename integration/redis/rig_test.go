//go:build integration

package redis_test

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/internal/redisclient"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

const (
	group = "group"
	// shortLease is for tests that wait for a lease to run out.
	shortLease = 2 * time.Second
	patience   = 40 * time.Second
	glance     = 10 * time.Millisecond
)

// rig is some streams on a real server. An entry's value is its number among its key's entries.
type rig struct {
	*testing.T
	server  *servers.Server
	admin   redis.UniversalClient
	streams redisclient.Streams

	mu                 sync.Mutex
	published, handled map[string][]int
	log                strings.Builder
}

func newRig(t *testing.T, streams int, opts ...servers.Option) *rig {
	r := &rig{T: t, server: servers.Redis(t, opts...), published: map[string][]int{}, handled: map[string][]int{}}
	for range streams {
		r.streams = append(r.streams, servers.Name())
	}
	r.admin = r.client(func(*redis.Options) {})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.logged())
		}
	})
	return r
}

// client returns one of the test's own, with go-redis's default retries.
func (r *rig) client(change func(*redis.Options)) *redis.Client {
	options, err := redis.ParseURL(r.server.URL)
	require.NoError(r, err)
	change(options)
	client := redis.NewClient(options)
	r.Cleanup(func() { assert.NoError(r, client.Close(), "an injected client was closed") })
	return client
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) next(key string) producer.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := len(r.published[key])
	r.published[key] = append(r.published[key], n)
	return producer.Message{Key: key, Value: []byte(strconv.Itoa(n))}
}

func (r *rig) add(ctx context.Context, messages []producer.Message) error {
	_, err := r.admin.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, m := range messages {
			fields := []any{"value", m.Value}
			if m.Key != "" {
				fields = append(fields, "key", m.Key)
			}
			for _, h := range m.Headers {
				fields = append(fields, h.Name, h.Value)
			}
			pipe.XAdd(ctx, &redis.XAddArgs{Stream: r.streams[r.streams.Place(m.Key)], Values: fields})
		}
		return nil
	})
	return err
}

// publish adds the next entry of each key.
func (r *rig) publish(keys ...string) {
	var messages []producer.Message
	for _, key := range keys {
		messages = append(messages, r.next(key))
	}
	assert.NoError(r, r.add(context.Background(), messages))
}

func manyKeys(count int) (keys []string) {
	for i := range count {
		keys = append(keys, "key-"+strconv.Itoa(i))
	}
	return keys
}

// await polls, as Redis gives no signal of most of what the tests wait for.
func (r *rig) await(what string, met func() bool) {
	r.Helper()
	require.Eventually(r, met, patience, glance, what)
}

func (r *rig) awaitLog(text string) {
	r.Helper()
	r.await("the log to say: "+text, func() bool { return strings.Contains(r.logged(), text) })
}

func (r *rig) history(key string) []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.handled[key])
}

// pending returns how many entries are pending, or -1 if Redis cannot say.
func (r *rig) pending() (count int64) {
	for _, stream := range r.streams {
		summary, err := r.admin.XPending(context.Background(), stream, group).Result()
		if err != nil {
			return -1
		}
		count += summary.Count
	}
	return count
}

// awaitAll waits until every key's last entry has been handled and nothing is pending.
func (r *rig) awaitAll() {
	r.Helper()
	r.await("every key's last entry", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		for key, numbers := range r.published {
			if !slices.Contains(r.handled[key], numbers[len(numbers)-1]) {
				return false
			}
		}
		return true
	})
	r.await("nothing to be pending", func() bool { return r.pending() == 0 })
}

func (r *rig) requireEachOnceInOrder() {
	r.Helper()
	r.awaitAll()
	r.mu.Lock()
	defer r.mu.Unlock()
	require.Equal(r, r.published, r.handled)
}

// setup says how a service differs from the usual one.
type setup struct {
	redisintake.Config
	// before runs ahead of each entry's handling.
	before func(ctx context.Context, key string, n int) error
	sink   func(*supervisor.Root) actors.DeadLetterSink
}

type service struct {
	*intake.Intake
	rig  *rig
	root *supervisor.Root
}

func (r *rig) newRoot() *supervisor.Root {
	root := supervisor.New(supervisor.Config{Logger: slog.New(slog.NewTextHandler(r, nil))})
	r.Cleanup(func() { _, _ = root.Stop(context.Background()) }) // a test that cares has stopped it
	return root
}

func (r *rig) wire(s setup) service {
	root := r.newRoot()
	var cfg actors.Config
	if s.sink != nil {
		cfg.DeadLetters = s.sink(root)
	}
	kind := actors.New(root, "counter", func(key string) actors.Func[int, struct{}] {
		return func(ctx context.Context, n int) (none struct{}, err error) {
			if s.before != nil {
				err = s.before(ctx, key, n)
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			if err == nil {
				r.handled[key] = append(r.handled[key], n)
			}
			return none, err
		}
	}, cfg)
	if s.Streams, s.Group = r.streams, group; s.Client == nil && s.Addr == "" {
		s.Addr = r.server.URL
	}
	return service{redisintake.New(root, s.Config, intake.To(kind, intake.JSON[int])), r, root}
}

func (r *rig) start(s setup) service {
	r.Helper()
	started := r.wire(s)
	require.NoError(r, started.root.Start(context.Background()))
	return started
}

func (s service) stop() {
	s.rig.Helper()
	report, err := s.root.Stop(context.Background())
	require.NoError(s.rig, err)
	require.Equal(s.rig, shutdown.Clean, report.Outcome)
}

// gate holds the handlers that wait at it until it is opened.
type gate struct {
	reached, opened chan struct{}
	open            func()
}

func (r *rig) newGate() gate {
	g := gate{reached: make(chan struct{}, 1024), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(r.Context(), g.open)
	return g
}

func (g gate) wait(context.Context, string, int) error {
	select {
	case g.reached <- struct{}{}:
	default:
	}
	<-g.opened
	return nil
}
