package intake

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/telemetry"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// Config holds an intake's settings. The zero value is the defaults.
type Config struct {
	// MaxRecords bounds the records that each partition, stream or queue has handed over and not
	// yet settled. Default 16,384.
	MaxRecords int
	// MaxBytes bounds their size. The parts being read share it equally, and each may always have
	// one record. Default 64 MiB.
	MaxBytes int
	// DrainTimeout is how long running handlers get when their part goes to another process, and
	// then how long the last acknowledgements get. Default 10 s.
	DrainTimeout time.Duration
	// Backoff spaces the attempts to reach a source that fails. Default 100 ms, doubling to 3 s or to
	// Min if that is longer.
	Backoff policy.Backoff
	// Supervisor makes the intake a child of that group, whose policy and strategy then say what happens
	// when its source stops serving. With none it is restarted alone, for as long as it takes. Default
	// none.
	Supervisor *supervisor.Group
}

func (c Config) resolve(check *settings.Check) Config {
	settings.Default(check, "MaxRecords", &c.MaxRecords, settings.MaxRecords)
	settings.Default(check, "MaxBytes", &c.MaxBytes, 64<<20)
	settings.Default(check, "DrainTimeout", &c.DrainTimeout, 10*time.Second)
	settings.Default(check, "Backoff.Factor", &c.Backoff.Factor, 2)
	settings.Default(check, "Backoff.Max", &c.Backoff.Max, max(3*time.Second, c.Backoff.Min))
	var err error
	c.Backoff, err = c.Backoff.Resolve()
	check.Add("Backoff.", err)
	return c
}

// Intake is a source wired to a route.
type Intake struct {
	root   *supervisor.Root
	gate   *admission.Gate
	logger *slog.Logger
	source Source
	traits Traits
	route  Route
	cfg    Config

	telemetry *telemetry.Intake // or nil

	// Each of these ends no later than the next.
	fetching scope // ends when the source is suspended or quiesced
	serving  scope // ends at Stop
	patient  scope // ends at Force
	settling scope // ends when Force is out of time
	lastCall atomic.Bool
	// copiesOnly stands in for a suspension where a [Shortcut] still expects records.
	copiesOnly atomic.Bool

	unserved outage // of the source's Serve

	mu      sync.Mutex
	terms   []*term
	outages int           // things that are failing now
	parts   atomic.Int64  // len(terms)
	served  chan struct{} // closed when the last call of serve has returned; nil before the first
}

type scope struct {
	context.Context
	end context.CancelFunc
}

func within(parent context.Context) scope {
	ctx, end := context.WithCancel(parent)
	return scope{ctx, end}
}

// New registers an intake with the root. Create it after the route's target, so that it stops
// first. Mistakes in the configuration come back from the root's Start.
func New(root *supervisor.Root, source Source, route Route, cfg Config) *Intake {
	var check settings.Check
	check.Require(route.wrap != nil, "the route is empty: make it with intake.To, from a target and a decoder that are not nil")
	in := &Intake{root: root, gate: host.Gate(root), source: source, route: route, cfg: cfg.resolve(&check)}
	if source != nil {
		in.traits = source.Traits()
	}
	check.Require(source != nil, "the source is nil")
	check.Require(source == nil || in.traits.Name != "", "the source's Traits.Name is empty")
	in.logger = root.Logger().With("intake", in.traits.Name)
	in.unserved = outage{in: in, doing: "serve"}
	in.telemetry = in.observe()
	in.settling = within(context.Background())
	in.patient = within(in.settling)
	in.serving = within(in.patient)
	in.fetching = within(in.serving)
	if cfg.Supervisor != nil {
		cfg.Supervisor.Add(supervisor.Worker{Name: in.traits.Name, Run: in.serveInGroup, Until: supervisor.UntilStopped})
	}
	if route.intake != nil {
		*route.intake = in.traits.Name
	}
	host.Register(root, in)
	host.Register(root, resender{in})
	root.Add(supervisor.Component{
		Name: "intake " + in.traits.Name,
		Validate: func() error {
			if v, ok := source.(interface{ Validate() error }); ok {
				check.Add("", v.Validate())
			}
			return check.Err()
		},
		Prepare:  func(ctx context.Context) error { return source.Open(ctx) },
		Start:    in.start,
		Suspend:  in.suspend,
		LastCall: func(context.Context) error { in.lastCall.Store(true); return nil },
		Quiesce:  func(context.Context) error { in.fetching.end(); return nil },
		Stop:     in.stop,
		Force:    in.force,
	})
	return in
}

// All returns a runtime's intakes, those of subscriptions included.
func All(root *supervisor.Root) []*Intake { return host.Registered[*Intake](root) }

// Name returns the name of the intake's source.
func (in *Intake) Name() string { return in.traits.Name }

// Owns reports whether this process is, for now, the only reader of a key's records.
func (in *Intake) Owns(key string) bool {
	source, ok := in.source.(owner)
	return ok && source.Owns(key)
}

type owner interface{ Owns(key string) bool }

// Part is the state of a partition, stream or queue that an intake is reading.
type Part struct {
	Name string
	// Held is the number of records handed over and not yet settled.
	Held int
	// Room is the demand that is left. A parked key uses it up in the end.
	Room Room
	// Lag is the number of records not yet fetched, or -1 if the source cannot tell.
	Lag int64
}

// Parts returns what the intake is reading now.
func (in *Intake) Parts() (parts []Part) {
	in.mu.Lock()
	terms := slices.Clone(in.terms)
	in.mu.Unlock()
	for _, t := range terms {
		parts = append(parts, t.status())
	}
	return parts
}

func (in *Intake) start(context.Context) error {
	if in.cfg.Supervisor == nil {
		go in.serveAlone(in.beginServing())
	}
	return nil
}

func (in *Intake) beginServing() (served chan<- struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.served = make(chan struct{})
	return in.served
}

// serve returns nil only if ctx has ended.
func (in *Intake) serve(ctx context.Context) error {
	err := guard.Call(func() error { return in.source.Serve(ctx, &Feed{in}) })
	if ctx.Err() == nil {
		return cmp.Or(err, errors.New("the source stopped serving"))
	}
	return nil
}

func (in *Intake) serveInGroup(ctx context.Context) error {
	defer close(in.beginServing())
	if in.serving.Err() != nil {
		return nil
	}
	serving := within(in.serving)
	defer serving.end()
	defer context.AfterFunc(ctx, serving.end)()
	return in.serve(serving)
}

func (in *Intake) serveAlone(served chan<- struct{}) {
	defer close(served)
	trouble := &in.unserved
	for {
		// A fetch ends the outage. With nothing to read, so does serving for longer than any client
		// takes to give up on a silent broker.
		steady := time.AfterFunc(time.Minute, trouble.over)
		err := in.serve(in.serving)
		if steady.Stop(); err == nil {
			return
		}
		if trouble.wait(in.serving, err); in.serving.Err() != nil {
			return
		}
	}
}

func (in *Intake) suspend(context.Context) error {
	_, owns := in.source.(owner)
	switch {
	case !in.traits.Durable || in.traits.Unsuspended:
	case owns && in.route.shortcut != nil:
		in.copiesOnly.Store(true)
	default:
		in.fetching.end()
	}
	return nil
}

func (in *Intake) stop(ctx context.Context) error {
	in.serving.end()
	if !in.awaitServed(ctx) {
		return context.Cause(ctx)
	}
	in.settling.end()
	return nil
}

func (in *Intake) force(ctx context.Context) error {
	in.patient.end()
	defer in.settling.end()
	if !in.awaitServed(ctx) {
		return errors.New("its source was still being served")
	}
	return nil
}

func (in *Intake) awaitServed(ctx context.Context) bool {
	in.mu.Lock()
	served := in.served
	in.mu.Unlock()
	if served == nil {
		return true
	}
	select {
	case <-served:
		return true
	case <-ctx.Done():
		return false
	}
}
