package storebench

import (
	"context"
	"net/url"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/resources/eventstore"
)

// A key has a list of records, a set of request ids and a snapshot. A load returns the snapshot's
// number and body, and then the later records.
var (
	redisLoad = redis.NewScript(`
		local snapshot = redis.call('HMGET', KEYS[3], 'seq', 'body')
		local reply = redis.call('LRANGE', KEYS[1], snapshot[1] or 0, -1)
		table.insert(reply, 1, snapshot[2] or '')
		table.insert(reply, 1, snapshot[1] or '0')
		return reply`)
	redisInsert = redis.NewScript(`
		if redis.call('LLEN', KEYS[1]) + 1 ~= tonumber(ARGV[1]) or redis.call('SADD', KEYS[2], ARGV[2]) == 0 then
			return redis.error_reply('conflict')
		end
		return redis.call('RPUSH', KEYS[1], ARGV[3])`)
)

type redisTable struct{ client *redis.Client }

// openRedis has a connection for each caller, so that the server joins their writes into one sync.
func openRedis(_ context.Context, address string) (table, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	u.RawQuery = "pool_size=256" // in place of the store's own options
	options, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, err
	}
	return redisTable{redis.NewClient(options)}, nil
}

func redisKeys(key string) []string {
	prefix := "lull-bench:{" + key + "}:"
	return []string{prefix + "records", prefix + "requests", prefix + "snapshot"}
}

func (t redisTable) load(ctx context.Context, key string) (snapshot eventstore.Snapshot, tail []eventstore.Record, _ error) {
	reply, err := redisLoad.Run(ctx, t.client, redisKeys(key)).StringSlice()
	if err != nil {
		return snapshot, nil, err
	}
	for _, body := range reply[2:] {
		tail = append(tail, eventstore.Record{Body: []byte(body)})
	}
	snapshot.Body = []byte(reply[1])
	snapshot.Seq, err = strconv.ParseInt(reply[0], 10, 64)
	return snapshot, tail, err
}

func (t redisTable) insert(ctx context.Context, key string, r eventstore.Record) error {
	return redisInsert.Run(ctx, t.client, redisKeys(key), r.Seq, r.RequestID, r.Body).Err()
}

func (t redisTable) saveSnapshot(ctx context.Context, key string, seq int64, body []byte) error {
	return t.client.HSet(ctx, redisKeys(key)[2], "seq", seq, "body", body).Err()
}

func (t redisTable) close() error { return t.client.Close() }
