// Package kafkaintake reads Kafka topics as a member of a consumer group.
//
// Keys run in parallel within a partition, and each key's records in order. The committed offset
// never passes an unfinished record. What has finished beyond it is kept in the commit's metadata
// and skipped by the next owner, so neither a stop nor a rebalance repeats anything. Aborted
// transactions never reach a handler.
package kafkaintake

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/kafkaclient"
	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/supervisor"
)

// Config holds an intake's settings. It needs Topics, Group, and either Brokers or Client.
type Config struct {
	// Brokers are addresses, as host:port, through which to find the cluster.
	Brokers []string
	// TLS encrypts the connections. Default none.
	TLS *tls.Config
	// SASL authenticates them, with any kafka-go mechanism, such as plain's or scram's. Default none.
	SASL sasl.Mechanism
	// ClientID stands in the brokers' logs and quotas. Default "lull".
	ClientID string
	// Client is used in place of the four fields above, and never closed.
	Client *kafka.Client

	// Topics must exist. If they have as many partitions each, a key goes to one member in all.
	Topics []string
	// Group names the consumer group. A new one begins at the oldest record.
	Group string
	// Balancer is how the topics' producers place keys. Only [intake.Intake.Owns] uses it. Default
	// murmur2, as in package kafkaproducer and the Java client.
	Balancer kafka.Balancer

	// SessionTimeout is how long the group waits for a silent member, and so how long a crashed one's
	// partitions wait for a new owner. Default 10 s.
	SessionTimeout time.Duration
	// HeartbeatInterval is also how soon a rebalance is noticed. Added partitions are noticed within
	// five intervals. Default a tenth of SessionTimeout.
	HeartbeatInterval time.Duration
	// CommitInterval is the longest that a finished record waits for its commit. Default 100 ms.
	CommitInterval time.Duration
	// RequestTimeout bounds a request, beyond the time that it asks the broker to wait. Default 10 s.
	RequestTimeout time.Duration
	// MaxMetadata is the brokers' offset.metadata.max.bytes. Default 4,096, as is theirs.
	MaxMetadata int

	// Intake holds the settings that every source has, such as demand.
	Intake intake.Config
}

func (c Config) resolve(check *settings.Check) Config {
	c.Topics = slices.Compact(slices.Sorted(slices.Values(c.Topics)))
	check.Require(len(c.Topics) > 0 && c.Topics[0] != "", "Topics is empty, or has an empty name")
	check.Require(c.Group != "", "Group is empty")
	check.Require(kafkaclient.FollowsKeys(c.Balancer), "Balancer is blind to keys")
	settings.Default(check, "SessionTimeout", &c.SessionTimeout, 10*time.Second)
	settings.Default(check, "HeartbeatInterval", &c.HeartbeatInterval, c.SessionTimeout/10)
	settings.Default(check, "CommitInterval", &c.CommitInterval, 100*time.Millisecond)
	settings.Default(check, "RequestTimeout", &c.RequestTimeout, 10*time.Second)
	settings.Default(check, "MaxMetadata", &c.MaxMetadata, 4096)
	check.Require(c.HeartbeatInterval >= time.Millisecond && c.HeartbeatInterval <= c.SessionTimeout/3,
		"HeartbeatInterval is %v: it must be from 1ms to a third of SessionTimeout, %v", c.HeartbeatInterval, c.SessionTimeout)
	check.Require(c.MaxMetadata < 1<<15, "MaxMetadata is %d: the protocol allows %d", c.MaxMetadata, 1<<15-1)
	return c
}

// New registers an intake with the root. Create it after the route's target. Start-up fails if the
// cluster cannot be reached, refuses the credentials or the group, or lacks a topic.
func New(root *supervisor.Root, cfg Config, route intake.Route) *intake.Intake {
	s := &source{root: root, answered: make(chan struct{})}
	s.cfg = cfg.resolve(&s.check)
	s.name = "kafka " + strings.Join(s.cfg.Topics, ",") + " as " + cfg.Group
	s.logger = root.Logger().With("intake", s.name)
	s.maxMetadata.Store(int64(s.cfg.MaxMetadata))
	s.client = kafkaclient.New(root, s.name, kafkaclient.Config{
		Brokers: cfg.Brokers, TLS: cfg.TLS, SASL: cfg.SASL, ClientID: cfg.ClientID, Client: cfg.Client,
	}, s.cfg.Topics, &s.check)
	in := intake.New(root, s, route, cfg.Intake)
	root.Add(supervisor.Component{Name: "member of " + s.name, Start: s.awaitAnswer})
	return in
}

// source is one member of a group.
type source struct {
	root   *supervisor.Root
	cfg    Config
	check  settings.Check
	name   string
	logger *slog.Logger
	client *kafkaclient.Client

	maxMetadata atomic.Int64 // lowered if the broker refuses that much
	current     atomic.Pointer[generation]

	answered  chan struct{} // closed once the first request to join has ended
	answering sync.Once

	// Serve's own.
	memberID       string
	lastGeneration int32
}

func (s *source) Validate() error { return s.check.Err() }

func (s *source) Traits() intake.Traits {
	return intake.Traits{
		Name: s.name, System: "kafka", Destination: strings.Join(s.cfg.Topics, ","), Group: s.cfg.Group,
		Durable: true, Linger: s.cfg.CommitInterval,
	}
}

// Open only checks: as a new group begins at the oldest record, nothing can be missed.
func (s *source) Open(ctx context.Context) error {
	layout, err := s.client.Reach(ctx, s.cfg.RequestTimeout, s.cfg.Topics)
	if err != nil {
		return err
	}
	for _, topic := range s.cfg.Topics {
		for {
			_, err := s.committed(ctx, topic, layout.Partitions(topic)...)
			if err == nil || errors.Is(err, kafka.GroupIdNotFound) {
				break
			}
			// A new cluster makes its first coordinator only when it is asked for one.
			if refusal, ok := errors.AsType[kafka.Error](err); !ok || !refusal.Temporary() || pause.For(ctx, retryPause) != nil {
				return fmt.Errorf("read the offsets of group %q: %w", s.cfg.Group, err)
			}
		}
	}
	return nil
}

// Owns reports whether this member has the key's partition of every topic.
func (s *source) Owns(key string) bool {
	g := s.current.Load()
	if key == "" || g == nil || !g.live() {
		return false
	}
	for _, topic := range s.cfg.Topics {
		all := g.partitions[topic]
		if len(all) == 0 || !slices.Contains(g.assigned[topic], int32(kafkaclient.Place(s.cfg.Balancer, key, all))) {
			return false
		}
	}
	return true
}

const retryPause = 100 * time.Millisecond
