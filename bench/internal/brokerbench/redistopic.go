package brokerbench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/tally"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/internal/redisclient"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

const redisLoopCount = 1024

// redisTopic is some streams that last for one workload or run.
type redisTopic struct {
	addr    string
	streams redisclient.Streams
	root    *supervisor.Root // owns the client
	client  redis.UniversalClient
}

func newRedisTopic(ctx context.Context, streams int) (*redisTopic, error) {
	r := &redisTopic{addr: os.Getenv("LULL_TEST_REDIS")}
	if r.addr == "" {
		return nil, fmt.Errorf("%w: set LULL_TEST_REDIS to the address of a Redis server", bench.ErrSkipped)
	}
	for range streams {
		r.streams = append(r.streams, "lull-bench-"+rand.Text())
	}
	r.root = supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	r.client = redisclient.New(r.root, "LULL_TEST_REDIS", redisclient.Config{Addr: r.addr})
	return r, r.root.Start(ctx)
}

func (r *redisTopic) as(group string) brokerTopic {
	return brokerTopic{publish: r.publish, close: r.close, attach: func(root *supervisor.Root, route intake.Route) {
		redisintake.New(root, redisintake.Config{Addr: r.addr, Streams: r.streams, Group: group}, route)
	}}
}

func (r *redisTopic) publish(ctx context.Context, messages []producer.Message) error {
	pipe := r.client.Pipeline()
	for _, m := range messages {
		pipe.XAdd(ctx, &redis.XAddArgs{
			Stream: r.streams[r.streams.Place(m.Key)], Values: []any{redisclient.KeyField, m.Key, redisclient.ValueField, m.Value},
		})
	}
	_, err := pipe.Exec(ctx)
	return err
}

// readAll is the bare loop: it reads a batch of the first stream, handles it and acknowledges it,
// until there is none.
func (r *redisTopic) readAll(ctx context.Context, group string, t *handler) error {
	stream := r.streams[0]
	err := r.client.XGroupCreate(ctx, stream, group, "0").Err()
	next := &redis.XReadGroupArgs{Group: group, Consumer: "loop", Streams: []string{stream, ">"}, Count: redisLoopCount, Block: -1}
	for ids := []string(nil); err == nil; ids = ids[:0] {
		var read []redis.XStream
		if read, err = r.client.XReadGroup(ctx, next).Result(); err != nil {
			break
		}
		for _, m := range read[0].Messages {
			value, _ := m.Values[redisclient.ValueField].(string)
			t.handle([]byte(value))
			ids = append(ids, m.ID)
		}
		err = r.client.XAck(ctx, stream, group, ids...).Err()
	}
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return err
}

// awaitAcknowledged returns when a group has nothing pending on the first stream.
func (r *redisTopic) awaitAcknowledged(ctx context.Context, group string) error {
	ctx, cancel := context.WithTimeout(ctx, tally.Patience)
	defer cancel()
	for ; ; time.Sleep(time.Millisecond) {
		if pending, err := r.client.XPending(ctx, r.streams[0], group).Result(); err != nil || pending.Count == 0 {
			return err
		}
	}
}

func (r *redisTopic) close() error {
	err := r.client.Del(context.Background(), r.streams...).Err()
	_, stopErr := r.root.Stop(context.Background())
	return errors.Join(err, stopErr)
}
