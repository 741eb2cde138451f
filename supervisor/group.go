package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/policy"
)

// Worker is a long-running child.
type Worker struct {
	// Name is unique in its group.
	Name string
	// Run works until ctx ends. An error or a panic before then is a failure; nil means that the
	// work is done. Work that must not be cut short takes a [Root.Lease].
	Run func(ctx context.Context) error
	// Until is the point of a stop at which ctx ends: [UntilSuspended], [UntilClosed] or [UntilStopped].
	// Default [UntilClosed].
	Until Until
}

// Until is a point of a graceful stop.
type Until uint8

// The points.
const (
	// UntilClosed is when admission has closed. A worker that keeps sending until then delays the
	// stop to its last call, but loses nothing.
	UntilClosed Until = iota
	// UntilSuspended is the start of the stop. It suits a worker that pulls from a durable source.
	UntilSuspended
	// UntilStopped is when no work is left, and the components added after the group have stopped.
	UntilStopped
)

// GroupConfig says how a group meets its children's failures. The zero value restarts a child
// alone, with back-off, for as long as it takes.
type GroupConfig struct {
	// Strategy says which children restart when one fails. Default [policy.OneForOne].
	Strategy policy.Strategy
	// Policy decides as [policy.Policy.DecideChild] does. To escalate is to fail the whole group,
	// which is a failure of a child in the group above, or else fatal to the runtime.
	Policy policy.Policy
}

// Group supervises long-running children. They start in the order added, and stop in reverse.
type Group struct {
	root    *Root
	name    string
	cfg     GroupConfig
	check   *settings.Check // shared by the whole tree
	top     *grove
	workers []Worker
}

// NewGroup registers a group with the root. Mistakes in it come back from Start.
func NewGroup(root *Root, name string, cfg GroupConfig) *Group {
	top := newGrove(root)
	g := (&Group{root: root, check: new(settings.Check), top: top}).configure(name, cfg)
	root.Add(Component{
		Name:     "group " + name,
		Validate: g.check.Err,
		Start:    func(context.Context) error { top.start(g); return nil },
		Suspend:  func(context.Context) error { top.end[UntilSuspended](); return nil },
		Quiesce:  func(context.Context) error { top.end[UntilClosed](); return nil },
		Stop:     top.stop,
		Force:    top.force,
	})
	return g
}

// Add adds a worker. Like [Root.Add] it panics after Start or Stop.
func (g *Group) Add(w Worker) {
	if g.root.Phase() != shutdown.Created {
		panic(fmt.Sprintf("supervisor: %s/%s was added after Start or Stop", g.name, w.Name))
	}
	taken := slices.ContainsFunc(g.workers, func(other Worker) bool { return other.Name == w.Name })
	g.check.Require(w.Name != "" && !taken, "%s: Worker.Name is %q: it must be unique and not empty", g.name, w.Name)
	g.check.Require(w.Run != nil, "%s/%s: Worker.Run is nil", g.name, w.Name)
	g.check.Require(w.Until <= UntilStopped, "%s/%s: Worker.Until is %d, which is not a point of the stop", g.name, w.Name, w.Until)
	g.workers = append(g.workers, w)
}

// Group adds a group as a child.
func (g *Group) Group(name string, cfg GroupConfig) *Group {
	inner := (&Group{root: g.root, check: g.check, top: g.top}).configure(g.name+"/"+name, cfg)
	g.Add(Worker{Name: name, Run: inner.run, Until: UntilStopped})
	return inner
}

func (g *Group) configure(name string, cfg GroupConfig) *Group {
	var err error
	cfg.Policy, err = cfg.Policy.Resolve()
	g.check.Add(name+": GroupConfig.Policy.", err)
	g.check.Require(cfg.Strategy.Valid(), "%s: GroupConfig.Strategy is %q, which is not a strategy", name, cfg.Strategy)
	g.name, g.cfg = name, cfg
	return g
}
