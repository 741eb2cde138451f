// Package supervisor holds the root of a runtime. The root starts components in order, admits
// work, and stops a busy service without losing or repeating any of it.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/internal/lifecycle"
)

// The errors of starting, and of work that is refused.
var (
	// ErrInvalid is returned by Start, with every mistake in the configuration.
	ErrInvalid = errors.New("invalid configuration")
	// ErrStartTimeout is returned by a Start that passed [Config.StartTimeout].
	ErrStartTimeout = lifecycle.ErrStartTimeout
	// ErrStopped is returned by Start after Stop or Force.
	ErrStopped = errors.New("the runtime has been stopped and runs only once: make a new one")
	// ErrNotStarted refuses work that comes before Start.
	ErrNotStarted = admission.ErrNotStarted
	// ErrStopping refuses work once admission has closed, and new chains after the last call.
	ErrStopping = admission.ErrStopping
)

type hosted = host.Host //nolint:unused // embedded in Root, where package host finds it

// Root supervises one runtime, which runs once. Its methods are safe for concurrent use.
type Root struct {
	hosted //nolint:unused // package host finds it through an interface

	cfg      Config
	invalid  error
	gate     *admission.Gate
	system   func() *actor.ActorSystem
	leases   leases
	observer observer
	account  account
	phase    atomic.Pointer[shutdown.Phase]
	running  chan struct{} // closed when start-up has succeeded
	done     chan struct{} // closed when account holds the result

	mu         sync.Mutex
	components []Component
	tree       *tree // made by the first Start, Stop, Force or Fail
}

// New returns a root with no components. It starts nothing.
func New(cfg Config) *Root {
	r := &Root{running: make(chan struct{}), done: make(chan struct{})}
	r.cfg, r.invalid = cfg.resolve()
	r.gate = host.Gate(r)
	r.system = sync.OnceValue(r.newSystem)
	r.leases.live = map[*lease]struct{}{}
	r.leases.tally.Bind(r.gate, &r.leases.mu)
	r.observer.notify, r.observer.logger = r.cfg.Observer, r.cfg.Logger
	r.phase.Store(new(shutdown.Created))
	r.instrument()
	return r
}

// Add registers a component. Like [net/http.ServeMux.Handle] it panics on a mistake that no caller
// could handle: being called after Start or Stop.
func (r *Root) Add(c Component) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tree != nil {
		panic(fmt.Sprintf("supervisor: %s was added after Start or Stop", c.Name))
	}
	r.components = append(r.components, c)
}

// Components returns the names of the components, in the order in which they start.
func (r *Root) Components() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := []string{firstName}
	for _, c := range r.components {
		names = append(names, c.Name)
	}
	return names
}

// Run starts the runtime, stops it gracefully when ctx ends, and returns the result of the stop.
// It also returns if start-up fails or the runtime is stopped in any other way. With a context
// from [shutdown.OnSignal], a second signal forces. After the stop it returns [ErrStopped].
func (r *Root) Run(ctx context.Context) (shutdown.Report, error) {
	if _, stopped := r.begin(); stopped {
		<-r.done
		report, err := r.account.result()
		return report, errors.Join(ErrStopped, err)
	}
	stop, force := ctx.Done(), shutdown.SecondSignal(ctx)
	for {
		select {
		case <-stop:
			stop = nil
			r.signal(lifecycle.StopAsked{})
		case <-force:
			force = nil
			r.signal(lifecycle.ForceAsked{})
		case <-r.done:
			return r.account.result()
		}
	}
}

// Start validates the configuration, prepares every component and then starts each. If that
// fails, times out or meets a Stop, the components that were entered are stopped in reverse before
// Start returns. If ctx ends first, the runtime is forced; after Start, ctx has no effect.
//
// A repeated Start waits for the first, and does nothing while the runtime runs or drains. After
// the stop it returns [ErrStopped].
func (r *Root) Start(ctx context.Context) error {
	first, stopped := r.begin()
	if stopped {
		return ErrStopped
	}
	if !first && closed(r.running) {
		return nil
	}
	select {
	case <-r.running:
	case <-r.done:
	case <-ctx.Done():
		if !first {
			return context.Cause(ctx)
		}
		r.signal(lifecycle.StartCancelled{Err: fmt.Errorf("start-up was cancelled: %w", context.Cause(ctx))})
		select {
		case <-r.running:
		case <-r.done:
		}
	}
	if closed(r.running) {
		return nil
	}
	if _, err := r.account.result(); err != nil {
		return err
	}
	return ErrStopped
}

// Stop stops the runtime gracefully and for good:
//
//  1. Readiness turns false, durable sources suspend and listeners close.
//  2. Chains of work run to their end. After one unbroken quiet period, admission closes.
//  3. Components quiesce and stop, writers flush and owned clients close.
//
// At half of [Config.StopTimeout] new chains are refused and records that have not started are
// handed back. At its end, or if a step fails, [Root.Force] takes over.
//
// Every caller gets the same result. If ctx ends first, Stop returns its error and an empty
// report, and the stop goes on. A handler must not wait for Stop, which waits for the handler.
func (r *Root) Stop(ctx context.Context) (shutdown.Report, error) {
	r.signal(lifecycle.StopAsked{})
	select {
	case <-r.done:
	case <-ctx.Done():
		if !closed(r.done) {
			return shutdown.Report{}, context.Cause(ctx)
		}
	}
	return r.account.result()
}

// Force stops the runtime now. When it returns, queued messages have been discarded
// unacknowledged, waiting callers have an error, and no mailbox starts another message. Running
// handlers and leases have their context cancelled and are not waited for. It takes at most
// [Config.ForceTimeout], and returns the same result as Stop.
func (r *Root) Force() (shutdown.Report, error) {
	r.signal(lifecycle.ForceAsked{})
	<-r.done
	return r.account.result()
}

// Fail reports a fatal failure and returns at once. Admission closes, admitted work drains with no
// quiet period, and the runtime ends with err. Later failures are attached, up to a hundred.
func (r *Root) Fail(err error) {
	if err == nil {
		err = errors.New("a component failed and gave no cause")
	}
	r.signal(lifecycle.Fatal{Err: err})
	r.gate.Close()
}

// Started is closed when start-up has succeeded. If it fails, only Done is.
func (r *Root) Started() <-chan struct{} { return r.running }

// Done is closed when the runtime has stopped, for whatever reason. Stop then returns the result.
func (r *Root) Done() <-chan struct{} { return r.done }

// Phase returns the present phase. The runtime is ready while it is [shutdown.Running].
func (r *Root) Phase() shutdown.Phase { return *r.phase.Load() }

// Logger returns the runtime's logger.
func (r *Root) Logger() *slog.Logger { return r.cfg.Logger }

// System returns the Proto.Actor system in which the runtime lives.
func (r *Root) System() *actor.ActorSystem { return r.system() }

// begin asks for start-up unless that, or a stop, has been asked for already.
func (r *Root) begin() (first, stopped bool) {
	t, first := r.treeFor(true)
	if !first {
		return false, !t.forStart || r.Phase() == shutdown.Stopped
	}
	t.mailbox.Signal(lifecycle.StartAsked{Invalid: r.validate(t.children)})
	return true, false
}

func (r *Root) signal(event lifecycle.Event) {
	t, _ := r.treeFor(false)
	t.mailbox.Signal(event)
}

// treeFor returns the root's actor, which the first caller plants.
func (r *Root) treeFor(start bool) (t *tree, planted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if planted = r.tree == nil; planted {
		r.tree = plant(r)
		r.tree.forStart = start
	}
	return r.tree, planted
}

// validate calls code of the user's, so it holds no lock that a stop needs.
func (r *Root) validate(children []*child) error {
	var check settings.Check
	check.Add("supervisor.Config.", r.invalid)
	seen := map[string]bool{}
	for _, c := range children {
		check.Require(c.Name != "", "Component.Name is empty")
		check.Require(!seen[c.Name], "%s is registered twice: names must be unique", c.Name)
		seen[c.Name] = true
		if c.Validate != nil {
			check.Add(c.Name+": ", c.call("validate", c.Validate))
		}
	}
	if err := check.Err(); err != nil {
		return fmt.Errorf("%w:\n%w", ErrInvalid, err)
	}
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
