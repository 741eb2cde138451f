package supervisor

import (
	"context"
	"sync/atomic"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/mailbox"
	"github.com/lull-go/lull/supervisor/internal/lifecycle"
)

// Component is a part of a service whose life the root steers. Every step is optional.
//
// Steps run off the root, so one that hangs or panics cannot delay a deadline. A step's context
// bounds that call alone: do not keep it. Stop and Force go in reverse order of registration, and
// the other steps in that order. Suspend, Unlisten, LastCall, Quiesce and Force return promptly
// and may be repeated. LastCall, Force and a Suspend that hangs may overlap another step.
type Component struct {
	// Name is unique in the runtime, and stands in errors and reports.
	Name string
	// Validate returns the mistakes in the component's configuration. It opens nothing.
	Validate func() error
	// Prepare makes the component able to keep new work, without processing any.
	Prepare func(context.Context) error
	// Start begins processing. Every component has prepared by then.
	Start func(context.Context) error
	// Suspend stops pulling from a durable source. Its failure is only a warning.
	Suspend func(context.Context) error
	// Unlisten stops accepting connections, after every component has suspended.
	Unlisten func(context.Context) error
	// LastCall gives up work that has not started. It comes only if half the stop's time passes
	// with work in hand.
	LastCall func(context.Context) error
	// Quiesce closes the component's own intake. Admission has closed by then.
	Quiesce func(context.Context) error
	// Stop drains and releases. In a graceful stop no lease is left by then. In the rollback of a
	// start-up it comes straight after Prepare or Start, even one that failed, and leases may
	// still be out: only the resources wait for those.
	Stop func(context.Context) error
	// Force abandons the work in hand. It must be safe at any time, before Prepare and after Stop
	// too. If it overlaps another step it is called again when that step returns, even if the
	// first call is still running.
	Force func(context.Context) error
}

// order is the system message that asks a component's actor for a step.
type order struct {
	ctx  context.Context
	call lifecycle.Call
}

// child is a component's actor.
type child struct {
	Component
	tree    *tree
	mailbox *mailbox.Control[order]
	forced  atomic.Bool
}

func (c *child) receive(o order) {
	go func() { c.tree.mailbox.Signal(lifecycle.Returned{Call: o.call, Err: c.perform(o)}) }()
}

func (c *child) perform(o order) error {
	if o.call.Step == lifecycle.Force {
		c.forced.Store(true)
		return c.run(o.ctx, lifecycle.Force)
	}
	if c.tree.root.gate.Forced() {
		return nil // force won while the order was on its way
	}
	err := c.run(o.ctx, o.call.Step)
	if c.forced.Load() {
		// The step may have opened something behind Force's back, and the root may be gone.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(o.ctx), c.tree.root.cfg.ForceTimeout)
		defer cancel()
		if err := c.run(ctx, lifecycle.Force); err != nil {
			c.tree.root.Logger().Warn("repeated force failed", "component", c.Name, "error", err)
		}
	}
	return err
}

func (c *child) run(ctx context.Context, step lifecycle.Step) error {
	fn := map[lifecycle.Step]func(context.Context) error{
		lifecycle.Prepare: c.Prepare, lifecycle.Start: c.Start, lifecycle.Suspend: c.Suspend,
		lifecycle.Unlisten: c.Unlisten, lifecycle.LastCall: c.LastCall, lifecycle.Quiesce: c.Quiesce,
		lifecycle.Stop: c.Stop, lifecycle.Force: c.Force,
	}[step]
	if fn == nil {
		return nil
	}
	return c.call(string(step), func() error { return fn(ctx) })
}

func (c *child) call(step string, fn func() error) error {
	err := guard.Call(fn)
	guard.LogPanic(c.tree.root.Logger(), err, "a component panicked", "component", c.Name, "step", step)
	return err
}
