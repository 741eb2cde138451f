package redisproducer_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/redisproducer"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, cfg redisproducer.Config) (p *producer.Producer, server *miniredis.Miniredis, stop func()) {
	server, root := miniredis.RunT(t), supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	cfg.Addr, cfg.AllowVolatile = server.Addr(), true
	p = redisproducer.New(root, cfg)
	require.NoError(t, root.Start(t.Context()))
	stop = func() {
		_, err := root.Stop(context.Background())
		require.NoError(t, err)
	}
	t.Cleanup(stop)
	return p, server, stop
}

func TestEachKeyGoesToOneStreamInOrderAndAStopFlushes(t *testing.T) {
	const keys, each = 20, 30
	streams := []string{"a", "b", "c"}
	p, server, stop := start(t, redisproducer.Config{Streams: streams})
	for i := range keys * each {
		require.NoError(t, p.Submit(t.Context(), producer.Message{Key: strconv.Itoa(i % keys), Value: []byte(strconv.Itoa(i / keys))}, nil))
	}
	stop()

	for _, stream := range streams {
		entries, err := server.Stream(stream)
		require.NoError(t, err)
		require.NotEmpty(t, entries)
		seen := map[string]int{}
		for _, e := range entries {
			require.Equal(t, strconv.Itoa(seen[e.Values[1]]), e.Values[3])
			seen[e.Values[1]]++
		}
		for key, count := range seen {
			require.Equal(t, each, count, "key %s on stream %s", key, stream)
		}
	}
}

func TestAStreamThatRefusesFailsOnlyItsOwnMessages(t *testing.T) {
	const messages = 100
	p, server, stop := start(t, redisproducer.Config{Streams: []string{"good", "bad"}})
	require.NoError(t, server.Set("bad", "text"))
	refused := 0
	for range messages {
		require.NoError(t, p.Submit(t.Context(), producer.Message{}, func(err error) {
			if err != nil {
				refused++
				assert.ErrorIs(t, err, resources.ErrNotWritten)
				assert.ErrorContains(t, err, "stream bad: not written: WRONGTYPE")
			}
		}))
	}
	stop()
	entries, err := server.Stream("good")
	require.NoError(t, err)
	require.NotEmpty(t, entries)
	require.Positive(t, refused)
	require.Equal(t, messages, refused+len(entries))
}

func TestMaxLenTrimsAndMaxBytesRefuses(t *testing.T) {
	p, server, _ := start(t, redisproducer.Config{Streams: []string{"a"}, MaxLen: 2, MaxBytes: 100})
	for range 3 {
		require.NoError(t, p.Publish(t.Context(), producer.Message{}))
	}
	require.ErrorIs(t, p.Publish(t.Context(), producer.Message{Value: make([]byte, 101)}), resources.ErrTooLarge)
	entries, err := server.Stream("a")
	require.NoError(t, err)
	require.Len(t, entries, 2)
}

func TestAServerThatKeepsNothingIsRefusedUnlessItsURLAllowsIt(t *testing.T) {
	url := "redis://" + miniredis.RunT(t).Addr()
	startOn := func(query string) error {
		root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
		defer func() { _, _ = root.Stop(t.Context()) }()
		redisproducer.New(root, redisproducer.Config{Addr: url + query, Streams: []string{"a"}})
		return root.Start(t.Context())
	}
	for _, query := range []string{"", "?allow_volatile=false"} {
		err := startOn(query)
		require.ErrorIs(t, err, redisproducer.ErrVolatile)
		require.ErrorContains(t, err, "allow_volatile=true")
	}
	require.ErrorContains(t, startOn("?allow_volatile=yes"), "neither true nor false")
	require.NoError(t, startOn("?pool_size=2&allow_volatile=true&protocol=2"))
}

func TestMistakesComeBackTogetherFromStart(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr()})
	root := supervisor.New(supervisor.Config{})
	redisproducer.New(root, redisproducer.Config{Client: client, Password: "p", MaxLen: -1})
	err := root.Start(t.Context())
	for _, want := range []string{"Client is set", "Streams is empty", "MaxLen is -1"} {
		require.ErrorContains(t, err, want)
	}
	require.NoError(t, client.Close())
}
