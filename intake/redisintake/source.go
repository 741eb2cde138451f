package redisintake

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/redisclient"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/supervisor"
)

// linger lets a busy stream acknowledge many entries in one call.
const linger = 2 * time.Millisecond

type source struct {
	root    *supervisor.Root
	logger  *slog.Logger
	client  redis.UniversalClient
	check   settings.Check
	name    string
	streams redisclient.Streams
	group   string

	lease, minIdle time.Duration
	block          time.Duration // how long a read waits for an entry

	readers []slot // one for each stream
}

// slot holds a stream's reader from when its lease is taken until that has been given up.
type slot = atomic.Pointer[reader]

func (s *source) Traits() intake.Traits {
	return intake.Traits{Name: s.name, System: "redis", Destination: s.streams.String(), Group: s.group, Durable: true, Linger: linger}
}

func (s *source) Validate() error { return s.check.Err() }

func (s *source) Open(ctx context.Context) error {
	for _, stream := range s.streams {
		if _, err := s.createGroup(ctx, stream); err != nil {
			return err
		}
	}
	// An account that may not run scripts or use their keys should fail here, not in the background.
	return newMember(s, nil).leave(ctx)
}

func (s *source) createGroup(ctx context.Context, stream string) (created bool, err error) {
	// Looking first lets an intake start, and drain its streams, when Redis is out of memory.
	if s.client.XPending(ctx, stream, s.group).Err() == nil {
		return false, nil
	}
	err = s.client.XGroupCreateMkStream(ctx, stream, s.group, "0").Err()
	if err != nil && !redis.HasErrorPrefix(err, "BUSYGROUP") {
		return false, fmt.Errorf("create the group %s on the stream %s: %w", s.group, stream, err)
	}
	return err == nil, nil
}

func (s *source) Serve(ctx context.Context, feed *intake.Feed) error {
	newMember(s, feed).serve(ctx)
	return nil
}

// Owns reports whether this process reads the stream on which the producer places a key.
func (s *source) Owns(key string) bool {
	if key == "" || len(s.readers) == 0 {
		return false
	}
	r := s.readers[s.streams.Place(key)].Load()
	return r != nil && r.lease.valid()
}
