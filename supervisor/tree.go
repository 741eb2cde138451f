package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/mailbox"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/internal/lifecycle"
)

// tree is the root's actor: it feeds events to the lifecycle machine and carries out the actions.
// Nothing in it blocks, and it calls no code of the user's.
type tree struct {
	root     *Root
	mailbox  *mailbox.Control[lifecycle.Event]
	children []*child
	forStart bool // planted by Start, not by a stop

	// Used on the actor's turn only.
	self    *actor.PID
	cfg     lifecycle.Config
	machine *lifecycle.Machine
	ctx     context.Context // for the calls of the present stage: start-up, stop or force
	cancel  context.CancelFunc
	timers  []*time.Timer
	stage   lifecycle.Timer // the deadline of that stage
}

const firstName = "resources"

// plant spawns the root's actor, with a child for the resource actor and for each component.
func plant(r *Root) *tree {
	first := Component{Name: firstName}
	if f := host.FirstSlot(r, nil); f != nil {
		first.Validate, first.Prepare, first.Stop, first.Force = f.Validate, f.Prepare, f.Stop, f.Force
	}
	t := &tree{root: r, cancel: func() {}, cfg: lifecycle.Config{
		StartTimeout: r.cfg.StartTimeout, StopTimeout: r.cfg.StopTimeout,
		ListenerDelay: r.cfg.ListenerDelay, ForceTimeout: r.cfg.ForceTimeout,
	}}
	for _, component := range slices.Concat([]Component{first}, r.components) {
		c := &child{Component: component, tree: t}
		c.mailbox = mailbox.NewControl(c.receive)
		t.children = append(t.children, c)
		t.cfg.Components = append(t.cfg.Components, c.Name)
	}
	t.machine = lifecycle.New(t.cfg)
	t.mailbox = mailbox.NewControl(t.handle)
	r.System().Root.SpawnPrefix(t.mailbox.Props(t.receive), "lull")
	return t
}

func (t *tree) receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		t.self = ctx.Self()
		for _, c := range t.children {
			ctx.SpawnPrefix(c.mailbox.Props(func(actor.Context) {}), c.Name)
		}
	case *actor.Stopped:
		t.enter(shutdown.Stopped)
		close(t.root.done)
	}
}

func (t *tree) handle(event lifecycle.Event) {
	// A call that its context cut short can return ahead of the timer for the same deadline. The
	// machine must hear of the deadline first, or it would blame the call.
	if _, ok := event.(lifecycle.Returned); ok && t.stage.Purpose != lifecycle.ForceDeadline {
		if deadline, _ := t.ctx.Deadline(); !time.Now().Before(deadline) {
			t.handle(lifecycle.Elapsed{Timer: t.stage})
		}
	}
	for _, action := range t.machine.Handle(event) {
		t.perform(action)
	}
}

func (t *tree) perform(action lifecycle.Action) {
	r := t.root
	switch a := action.(type) {
	case lifecycle.Enter:
		t.enter(a.Phase)
	case lifecycle.Call:
		t.children[a.Component].mailbox.Signal(order{t.ctx, a})
	case lifecycle.Timer:
		t.arm(a)
	case lifecycle.BeginStop:
		r.account.begin()
		r.gate.Watch()
	case lifecycle.AwaitQuiet:
		r.gate.CloseWhenQuiet(r.cfg.QuietPeriod, func() { t.mailbox.Signal(lifecycle.Quiet{}) })
	case lifecycle.AwaitDrain:
		r.gate.WhenDrained(func() { t.mailbox.Signal(lifecycle.Drained{}) })
	case lifecycle.RefuseNewChains:
		r.account.lastCall()
		r.gate.LastCall()
	case lifecycle.CloseAdmission:
		r.gate.Close()
	case lifecycle.CloseMailboxes:
		r.gate.Force()
		r.leases.force()
	case lifecycle.Warn:
		go r.Logger().Warn("a component did not follow the stop", "error", a.Err)
	case lifecycle.Finish:
		t.finish(a)
	}
}

// arm sets a timer. A deadline also begins a stage, which cancels the calls of the one before.
func (t *tree) arm(timer lifecycle.Timer) {
	if p := timer.Purpose; p == lifecycle.StartDeadline || p == lifecycle.StopDeadline || p == lifecycle.ForceDeadline {
		bound := timer.After
		if p == lifecycle.ForceDeadline {
			bound -= t.cfg.Grace()
		}
		t.cancel()
		t.stage = timer
		t.ctx, t.cancel = context.WithTimeout(context.Background(), bound)
	}
	t.timers = append(t.timers, time.AfterFunc(timer.After, func() { t.mailbox.Signal(lifecycle.Elapsed{Timer: timer}) }))
}

func (t *tree) enter(phase shutdown.Phase) {
	r := t.root
	if phase == shutdown.Preparing {
		r.leases.tally.Open()
	}
	r.phase.Store(&phase)
	r.account.enter(phase)
	r.Publish(Event{Type: PhaseChanged, Phase: phase})
	if phase == shutdown.Running {
		t.cancel() // a component that kept its context finds out now, not at the start timeout
		close(r.running)
	}
}

func (t *tree) finish(result lifecycle.Finish) {
	t.cancel()
	for _, timer := range t.timers {
		timer.Stop()
	}
	r := t.root
	result.Unfinished = slices.Concat(result.Unfinished, r.leases.unfinished(), r.observer.unfinished())
	r.account.settle(result, r.gate.Totals())
	r.System().Root.Stop(t.self)
}
