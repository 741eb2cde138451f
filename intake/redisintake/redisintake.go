// Package redisintake feeds actors from Redis Streams, on Redis 7 or later.
//
// An entry's "key" field picks the actor, its "value" field is the payload, and its other fields
// are headers. A group's consumers would split one key's entries between them, so each stream has
// one reader at a time, which holds a lease. The streams spread over the group's members.
package redisintake

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/redisclient"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/supervisor"
)

// Config holds an intake's settings. Streams and Group are required, and either Addr or Client.
type Config struct {
	// Addr is host:port, or a redis://, rediss:// or unix:// URL. The runtime makes a client for
	// it, and closes it.
	Addr string
	// Username, Password and TLS, if set, replace what Addr says.
	Username, Password string
	TLS                *tls.Config
	// Client is used instead of Addr, and never closed. It may have retries on. Its pool needs a
	// connection for each stream, and two more.
	Client redis.UniversalClient

	// Streams are created if need be. List up to 1,024, as the producer does and in the same order.
	Streams []string
	// Group is the consumer group. A new one begins at each stream's oldest entry.
	Group string
	// SessionTimeout is how long a reader that has gone silent keeps its streams. Default 10 s.
	SessionTimeout time.Duration
	// MinIdle is how long a reader that did not stop cleanly must have been inactive before its
	// pending entries are taken over. Default: as SessionTimeout.
	MinIdle time.Duration

	// Intake holds the settings that every intake has.
	Intake intake.Config
}

const (
	shortestLease = 100 * time.Millisecond
	longestBlock  = time.Second
	// spareConnections renew leases and acknowledge while every stream's read is waiting.
	spareConnections = 2
)

// New registers an intake with the root. Create it after the route's target. Mistakes in the
// configuration come back from the root's Start.
func New(root *supervisor.Root, cfg Config, route intake.Route) *intake.Intake {
	return intake.New(root, newSource(root, cfg), route, cfg.Intake)
}

func newSource(root *supervisor.Root, cfg Config) *source {
	s := &source{root: root, streams: slices.Clone(cfg.Streams), group: cfg.Group, lease: cfg.SessionTimeout, minIdle: cfg.MinIdle}
	s.name = "redis " + s.streams.String() + " as " + s.group
	s.logger = root.Logger().With("intake", s.name)
	s.streams.Check(&s.check)
	s.check.Require(s.group != "", "Group is empty")
	settings.Default(&s.check, "SessionTimeout", &s.lease, 10*time.Second)
	settings.Default(&s.check, "MinIdle", &s.minIdle, s.lease)
	s.check.Require(s.lease >= shortestLease, "SessionTimeout is %v: it must be at least %v", s.lease, shortestLease)

	s.client = redisclient.New(root, "client of "+s.name, redisclient.Config{
		Addr: cfg.Addr, Username: cfg.Username, Password: cfg.Password, TLS: cfg.TLS, Client: cfg.Client, Blocking: len(s.streams),
	})
	s.block = longestBlock
	switch c := s.client.(type) {
	case *redis.Client:
		s.fit(c.Options().PoolSize, c.Options().ReadTimeout)
	case *redis.ClusterClient:
		s.fit(c.Options().PoolSize, c.Options().ReadTimeout)
	default:
		s.check.Require(c == nil, "Client is a %T: it must be a *redis.Client or a *redis.ClusterClient", c)
	}
	s.readers = make([]slot, len(s.streams))
	return s
}

// fit makes sure that waiting reads neither use up the client's pool nor outlast its timeout.
func (s *source) fit(poolSize int, readTimeout time.Duration) {
	need := len(s.streams) + spareConnections
	s.check.Require(poolSize >= need, "the client's PoolSize is %d: %d streams need at least %d", poolSize, len(s.streams), need)
	if readTimeout > 0 {
		s.block = max(min(s.block, readTimeout/4), time.Millisecond)
	}
}
