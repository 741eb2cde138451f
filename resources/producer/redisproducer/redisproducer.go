// Package redisproducer publishes to Redis Streams.
//
// An entry has the fields "key" and "value", and then one for each header. A key always goes to
// the same stream: the one at its CRC-32 (IEEE) modulo the number of streams.
package redisproducer

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/internal/redisclient"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// Config holds a producer's settings. Streams is required, and either Addr or Client.
type Config struct {
	// Addr is host:port, or a redis://, rediss:// or unix:// URL. The runtime makes a client for
	// it, and closes it.
	Addr string
	// Username, Password and TLS, if set, replace what Addr says.
	Username, Password string
	TLS                *tls.Config
	// Client is used instead of Addr, and never closed. Its retries repeat no entry.
	Client redis.UniversalClient

	// Streams share the keys. Changing the list, or its order, moves keys between them.
	Streams []string
	// MaxLen trims each stream to about this many entries, handled or not. Default: no trimming.
	MaxLen int64
	// MaxBytes bounds a batch, and so a message. Default 4 MiB.
	MaxBytes int
	// AllowVolatile accepts a server that may lose confirmed messages, or will not say: one that does
	// not sync an append-only file at every write, or that may evict any key. So does
	// allow_volatile=true in a URL, which suits a development server.
	AllowVolatile bool
}

// ErrVolatile fails the start-up on a server that may forget messages. See [Config.AllowVolatile].
var ErrVolatile = redisclient.ErrVolatile

// New registers a producer with the root. Mistakes in the configuration come back from its Start.
func New(root *supervisor.Root, cfg Config) *producer.Producer {
	a := appender{streams: slices.Clone(cfg.Streams), maxLen: cfg.MaxLen}
	name := "redis producer " + a.streams.String()
	a.client = redisclient.New(root, name, redisclient.Config{
		Addr: cfg.Addr, Username: cfg.Username, Password: cfg.Password, TLS: cfg.TLS, Client: cfg.Client,
		Durable: !cfg.AllowVolatile,
	})
	var check settings.Check
	a.streams.Check(&check)
	settings.Default(&check, "MaxLen", &a.maxLen, 0)
	broker := producer.Broker{Name: name, System: "redis", Destination: a.streams.String(), Validate: check.Err}
	return producer.New(root, broker, resources.WriterConfig[producer.Message]{Write: a.write, MaxBytes: cfg.MaxBytes})
}

type appender struct {
	client  redis.UniversalClient
	streams redisclient.Streams
	maxLen  int64
}

func (a appender) write(ctx context.Context, batch []producer.Message, results []error) error {
	adds := make([]redis.Cmder, len(batch))
	for i, m := range batch {
		adds[i] = redisclient.Once(redis.NewStringCmd(ctx, a.command(m)...))
	}
	pipe := a.client.Pipeline()
	if err := pipe.BatchProcess(ctx, adds...); err != nil {
		return err
	}
	_, failure := pipe.Exec(ctx)
	for i, add := range adds {
		if err := redisclient.Outcome(add.Err()); err != nil {
			results[i], failure = fmt.Errorf("add to the Redis stream %s: %w", add.Args()[1], err), nil
		}
	}
	return failure // one that no command accounts for, such as a hook's
}

func (a appender) command(m producer.Message) []any {
	args := append(make([]any, 0, 10+2*len(m.Headers)), "xadd", a.streams[a.streams.Place(cmp.Or(m.Key, m.ID))])
	if a.maxLen > 0 {
		args = append(args, "maxlen", "~", a.maxLen)
	}
	args = append(args, "*", redisclient.KeyField, m.Key, redisclient.ValueField, m.Value)
	for _, h := range m.Headers {
		args = append(args, h.Name, h.Value)
	}
	return args
}
