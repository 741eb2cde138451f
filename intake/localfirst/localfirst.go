// Package localfirst is a bus on a broker that spares a message the way back from it.
//
// Every message is written to the broker first. If this process owns its key, and can tell that
// none of its earlier messages for the key is still on the broker's path, the message then goes
// straight to its actor. Its copy is acknowledged, unhandled, once that handler has ended. After a
// crash or a closed admission the copy is handled instead.
//
// The bus can tell only after it has seen a message of its own for the key come back. So a key's
// first message after a start or a change of owner takes the broker's path, behind whatever is
// waiting there. A local message can overtake one from another publisher.
package localfirst

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// copyHeader holds the token by which a bus knows the copy of its own message.
const copyHeader = "local-copy"

// Config describes a bus. Producer and Intake are required.
type Config struct {
	// Producer writes the broker's copies.
	Producer *producer.Producer
	// Intake registers the intake that reads what Producer writes, on the route that it is given.
	// It is called once, by [New].
	Intake func(intake.Route) *intake.Intake
	// MaxPending bounds the messages whose copies are awaited, and the keys that are remembered.
	// Past it, messages take the broker's path. Default 16,384.
	MaxPending int
	// MaxBytes bounds the size of the messages that have been delivered locally and not yet
	// handled, in the same way. Default 64 MiB.
	MaxBytes int
	// CopyTimeout is how long a stop waits for the copy of a message that has been handled. After
	// that the stop is not clean, as the message will be handled again. Default 5 s.
	CopyTimeout time.Duration
}

// Bus publishes to a broker and delivers to one route. It is safe for concurrent use.
type Bus struct {
	root   *supervisor.Root
	name   string
	cfg    Config
	route  intake.Route
	intake *intake.Intake
	nonce  string // keeps its tokens apart from those of every other bus
	serial atomic.Int64

	mu       sync.Mutex          // taken after an intake's lock, and before a kind's
	messages map[string]*message // by token
	orphans  map[string]*message // local ones from before a term ended, whose copies may go elsewhere
	keys     map[string]*key
	queued   intake.Room // local deliveries that have not ended
	running  map[*message]struct{}
	expected int           // messages with a lease whose copies have not arrived
	changed  chan struct{} // closed by the next change to those two, if anyone waits for it
	stopping bool
	gaveUp   bool // a stop has been failed for a missing copy
}

// New registers a bus and its intake with the root. Create it after the route's target. Mistakes
// in cfg come back from the root's Start.
func New(root *supervisor.Root, name string, route intake.Route, cfg Config) *Bus {
	var check settings.Check
	check.Require(name != "", "the name is empty")
	check.Require(cfg.Producer != nil, "Config.Producer is nil")
	settings.Default(&check, "Config.MaxPending", &cfg.MaxPending, 1<<14)
	settings.Default(&check, "Config.MaxBytes", &cfg.MaxBytes, 64<<20)
	settings.Default(&check, "Config.CopyTimeout", &cfg.CopyTimeout, 5*time.Second)
	b := &Bus{
		root: root, name: "bus " + name, cfg: cfg, nonce: rand.Text(),
		messages: map[string]*message{}, orphans: map[string]*message{}, keys: map[string]*key{}, running: map[*message]struct{}{},
	}
	root.Add(supervisor.Component{Name: b.name, Validate: check.Err, Suspend: b.suspend, Quiesce: b.letGo, Force: b.letGo})
	if cfg.Intake != nil {
		b.route = route.Beside(shortcut{b})
		b.intake = cfg.Intake(b.route)
	}
	check.Require(b.intake != nil, "Config.Intake is nil, or returns nil")
	return b
}

// Publish returns once the broker has stored the message, as [producer.Producer.Publish] does. It
// does not wait for the handler.
func (b *Bus) Publish(ctx context.Context, out producer.Message) error {
	if b.cfg.Producer == nil || b.intake == nil {
		return fmt.Errorf("publish to %s: %w", b.name, supervisor.ErrNotStarted)
	}
	out = producer.Stamp(ctx, out)
	out.Headers = slices.DeleteFunc(out.Headers, func(h actors.Header) bool { return h.Name == copyHeader })
	if actors.CheckKey(out.Key) != nil {
		return b.cfg.Producer.Publish(ctx, out)
	}
	serial := b.serial.Add(1)
	m := &message{bus: b, token: b.nonce + strconv.FormatInt(serial, 10), key: out.Key, bytes: out.Size()}
	if b.intake.Owns(m.key) && b.track(ctx, m) { // before the write, as the copy may beat its answer
		out.Headers = append(out.Headers, actors.Header{Name: copyHeader, Value: []byte(m.token)})
	}

	// A producer answers one key's writes in the order that the broker has them.
	result := make(chan error, 1)
	err := b.cfg.Producer.Submit(ctx, out, func(err error) {
		record := intake.Record{Key: out.Key, Value: out.Value, Headers: out.Headers, Time: time.Now(), Stream: b.name, Offset: serial}
		b.written(m, record, err)
		result <- err
	})
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.forget(m)
		return err
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return policy.Unavailable(fmt.Errorf("publish to %s: %w: %w", b.name, resources.ErrOutcomeUnknown, context.Cause(ctx)))
	}
}

func (b *Bus) suspend(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopping = true
	for _, m := range b.messages {
		if m.handled {
			m.limitWait()
		}
	}
	return nil
}

// letGo gives up waiting for copies, as none will be fetched now.
func (b *Bus) letGo(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, set := range []map[string]*message{b.messages, b.orphans} {
		for _, m := range set {
			m.unlease()
		}
	}
	return nil
}
