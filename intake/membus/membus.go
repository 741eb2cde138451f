// Package membus is a bus within the process, for tests and for services that have no broker yet.
//
// It takes the messages that a producer takes and delivers them through the same routes. It is not
// durable: a graceful stop handles everything that it has accepted, and a force or a crash loses it.
package membus

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/mailbox"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// Config holds a bus's settings. The zero value is the defaults.
type Config struct {
	// Capacity bounds the messages that have been published and not yet handled. Default 16,384.
	Capacity int
	// MaxBytes bounds their size, and so that of one message. Default 64 MiB.
	MaxBytes int
	// Reserve is how far a handler's Publish, which never waits, may exceed Capacity. It may also
	// use MaxBytes twice over. Default 65,536.
	Reserve int
}

// Bus delivers what is published on it to one route. It is safe for concurrent use.
type Bus struct {
	root    *supervisor.Root
	name    string
	cfg     Config
	arrived chan struct{}

	mu        sync.Mutex
	queue     []intake.Record // not yet fetched
	held      intake.Room     // published and not yet settled
	published int64
	line      mailbox.Line
	closed    bool
}

// New registers a bus with the root. Create it after the route's target. Mistakes in cfg come back
// from the root's Start.
func New(root *supervisor.Root, name string, route intake.Route, cfg Config) *Bus {
	var check settings.Check
	check.Require(name != "", "the name is empty")
	settings.Default(&check, "Config.Capacity", &cfg.Capacity, 1<<14)
	settings.Default(&check, "Config.MaxBytes", &cfg.MaxBytes, 64<<20)
	settings.Default(&check, "Config.Reserve", &cfg.Reserve, 1<<16)
	b := &Bus{root: root, name: "bus " + name, cfg: cfg, arrived: make(chan struct{}, 1)}
	root.Add(supervisor.Component{Name: b.name, Validate: check.Err, Quiesce: b.close, Stop: b.close, Force: b.close})
	// The bus has the only bound. If the intake had one too, handlers that were refused room could
	// use it up, and keep out the very messages whose end would make room.
	intake.New(root, &source{Bus: b}, route, intake.Config{MaxRecords: math.MaxInt, MaxBytes: math.MaxInt})
	return b
}

// Publish queues a message, whose bytes must not change afterwards. Once it returns nil, the
// message is handled before a graceful stop ends, or the stop reports it lost.
//
// If the bus is full, Publish waits for room or for ctx. A handler's Publish never waits: it uses
// [Config.Reserve], and then gets [actors.ErrFull].
func (b *Bus) Publish(ctx context.Context, m producer.Message) error {
	if err := b.publish(ctx, producer.Stamp(ctx, m)); err != nil {
		return fmt.Errorf("publish to %s: %w", b.name, err)
	}
	return nil
}

func (b *Bus) publish(ctx context.Context, m producer.Message) error {
	bytes := m.Size()
	if bytes > b.cfg.MaxBytes {
		return policy.Malformed(fmt.Errorf("%w: the message has %d bytes and Config.MaxBytes is %d", resources.ErrTooLarge, bytes, b.cfg.MaxBytes))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.wakeNext()
	if err := b.awaitRoom(ctx); err != nil {
		return err
	}
	leased, release, err := b.root.Lease(ctx)
	if err != nil {
		return err
	}
	b.queue = append(b.queue, intake.Record{
		Key: m.Key, Value: m.Value, Headers: m.Headers, Time: time.Now(),
		Stream: b.name, Offset: b.published, Chain: &claim{leased, release, bytes},
	})
	b.published++
	b.held.Records++
	b.held.Bytes += bytes
	select {
	case b.arrived <- struct{}{}:
	default:
	}
	return nil
}

func (b *Bus) awaitRoom(ctx context.Context) error {
	for b.full() && !b.closed {
		if actors.Key(ctx) != "" {
			if b.held.Records-b.cfg.Capacity >= b.cfg.Reserve || b.held.Bytes-b.cfg.MaxBytes >= b.cfg.MaxBytes {
				return fmt.Errorf("%w: the bus has used its reserve", actors.ErrFull)
			}
			break
		}
		if err := b.line.Wait(ctx, &b.mu); err != nil {
			return fmt.Errorf("%w: %w", actors.ErrFull, err)
		}
	}
	if b.closed {
		return supervisor.ErrStopping
	}
	return nil
}

func (b *Bus) full() bool { return b.held.Records >= b.cfg.Capacity || b.held.Bytes >= b.cfg.MaxBytes }

// wakeNext wakes the first publisher in line if it need wait no longer. That one wakes the next.
func (b *Bus) wakeNext() {
	if b.closed || !b.full() {
		b.line.Wake(1)
	}
}
