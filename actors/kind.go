package actors

import (
	"context"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/internal/telemetry"
	"github.com/lull-go/lull/mailbox"
	"github.com/lull-go/lull/supervisor"
)

// Kind is a family of actors, one for each key, that take messages of type M and reply with an R.
// Its methods are safe for concurrent use.
type Kind[M, R any] struct {
	base
	spawn  func(key string) Actor[M, R]
	seed   maphash.Seed
	budget *mailbox.Budget
	shards *[mailbox.Shards]shard[M, R]

	breaker   breaker[M, R]
	residents residents
	counts    counts
	callers   sync.Pool // of *caller[R]
	pids      pids[M, R]
	redriving sync.Map // of the refs that Redrive has in hand

	started  atomic.Bool
	lastCall atomic.Bool
	janitor  sync.WaitGroup
	occupied atomic.Int32  // shards that a stop still waits for
	vacant   chan struct{} // closed when there are none

	telemetry *telemetry.Kind // or nil
}

// base is the part of a kind that does not depend on its types.
type base struct {
	name       string
	cfg        Config
	root       *supervisor.Root
	gate       *admission.Gate
	dispatcher *mailbox.Dispatcher
	logger     *slog.Logger
	ctx        context.Context // the parent of every handler's; it ends with the kind
	cancel     context.CancelFunc
}

// New registers a kind with the root. Spawn makes a key's actor on its first message, and again
// after a passivation or a panic. Mistakes in cfg come back from the root's Start.
func New[M, R any, A Actor[M, R]](root *supervisor.Root, name string, spawn func(key string) A, cfg Config) *Kind[M, R] {
	cfg, invalid := cfg.resolve(name, spawn != nil)
	k := &Kind[M, R]{
		base:   base{name: name, cfg: cfg, root: root, gate: host.Gate(root), logger: root.Logger().With("kind", name)},
		spawn:  func(key string) Actor[M, R] { return spawn(key) },
		seed:   maphash.MakeSeed(),
		budget: mailbox.NewBudget(cfg.Capacity),
		shards: new([mailbox.Shards]shard[M, R]),
		vacant: make(chan struct{}),
	}
	k.ctx, k.cancel = context.WithCancel(context.Background())
	k.dispatcher = mailbox.NewDispatcher(cfg.Concurrency, k.hire)
	k.breaker.kind, k.pids.kind = k, k
	k.residents.crowded.Store(int64(cfg.MaxResident))
	k.occupied.Store(mailbox.Shards)
	for i := range k.shards {
		s := &k.shards[i]
		s.kind, s.index = k, i
		s.tally.Bind(k.gate, &s.mu)
	}
	k.telemetry = host.Telemetry(root).Kind(name, func() telemetry.KindStats { return telemetry.KindStats(k.Stats()) })
	host.Register(root, k)
	root.Add(supervisor.Component{
		Name:     "kind " + name,
		Validate: func() error { return invalid },
		Prepare:  k.prepare,
		Start:    k.start,
		Suspend:  k.hurry,
		LastCall: k.giveLastCall,
		Stop:     k.stop,
		Force:    k.force,
	})
	return k
}

// Name returns the kind's name.
func (k *Kind[M, R]) Name() string { return k.name }

func (k *Kind[M, R]) prepare(context.Context) error {
	for i := range k.shards {
		k.shards[i].tally.Open()
	}
	return nil
}

func (k *Kind[M, R]) start(context.Context) error {
	k.started.Store(true)
	k.dispatcher.Start()
	k.janitor.Go(k.keepHouse)
	return nil
}

// locate returns a key's shard and its hash, which the shard's table uses too.
func (k *Kind[M, R]) locate(key string) (*shard[M, R], uint64) {
	hash := maphash.String(k.seed, key)
	return &k.shards[hash%mailbox.Shards], hash
}

func (k *Kind[M, R]) eachShard(fn func(*shard[M, R])) {
	for i := range k.shards {
		k.shards[i].visit(fn)
	}
}

func (b *base) publish(e supervisor.Event) {
	e.Component = b.name
	b.root.Publish(e)
}
