// Package lullfx makes a go.uber.org/fx application the single owner of a runtime.
package lullfx

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/fx"

	"github.com/lull-go/lull/supervisor"
)

// Module provides a [*supervisor.Root], for constructors to register their components with. Give
// it to [fx.New] itself, not to an [fx.Module]. To fill in cfg from the container, decorate
// [supervisor.Config].
//
// The runtime starts after every OnStart hook and stops before every OnStop hook, whatever order
// they were appended in, so a client that the container owns outlasts the work that uses it. If the
// runtime ends by itself the application shuts down, with exit code 1 after a failure.
//
// Module sets the application's timeouts to cfg's plus fx's default, which is left for the other
// hooks. If a later [fx.StopTimeout] is too short for a stop, the runtime is forced in time to hand
// its work back, and the stop's error says why.
func Module(cfg supervisor.Config) fx.Option {
	limits := supervisor.New(supervisor.Config{StartTimeout: cfg.StartTimeout, StopTimeout: cfg.StopTimeout, ForceTimeout: cfg.ForceTimeout}).Config()
	stop := limits.StopTimeout + limits.ForceTimeout + fx.DefaultTimeout
	return fx.Options(
		fx.StartTimeout(limits.StartTimeout+stop), // a start that fails is rolled back
		fx.StopTimeout(stop),
		fx.Supply(cfg),
		fx.Provide(supervisor.New, func(app fx.Shutdowner) *owner { return &owner{app: app} }),
		fx.Decorate(newLifecycle),
		// Asking for the lifecycle decorates it even if nothing else has a hook.
		fx.Invoke(func(o *owner, root *supervisor.Root, _ fx.Lifecycle) { o.root = root }),
	)
}

// owner starts and stops the root. It learns of the root late, so that what the root is made from
// may have hooks too.
type owner struct {
	app  fx.Shutdowner
	root *supervisor.Root
	// unwatch keeps the runtime's end from shutting the application down. It is nil until a start.
	unwatch func()
}

func (o *owner) start(ctx context.Context) error {
	if err := o.root.Start(ctx); err != nil {
		return err
	}
	stopping, gone := make(chan struct{}), make(chan struct{})
	o.unwatch = func() { close(stopping); <-gone }
	go func() {
		defer close(gone)
		select {
		case <-stopping:
		case <-o.root.Done():
			o.shutDown()
		}
	}()
	return nil
}

func (o *owner) shutDown() {
	code := 0
	if _, err := o.root.Stop(context.Background()); err != nil {
		code = 1
	}
	// This fails only if a signal is waiting already, and then stop returns the failure.
	_ = o.app.Shutdown(fx.ExitCode(code))
}

func (o *owner) stop(ctx context.Context) error {
	o.unwatch()
	patience, cancel := o.leaveTimeToForce(ctx)
	defer cancel()
	report, err := o.root.Stop(patience)
	if report.Outcome == "" {
		if report, err = o.root.Force(); err != nil {
			err = fmt.Errorf("the application stopped waiting before supervisor.Config.StopTimeout (%v) had passed: raise fx.StopTimeout: %w",
				o.root.Config().StopTimeout, err)
		}
	}
	if err != nil {
		return fmt.Errorf("%w\n%v", err, report)
	}
	return nil
}

// leaveTimeToForce returns a context that ends before ctx, after which fx abandons the hook and the
// process exits. It is ctx itself if the runtime's own deadline comes soon enough.
func (o *owner) leaveTimeToForce(ctx context.Context) (context.Context, context.CancelFunc) {
	cfg := o.root.Config()
	deadline, bounded := ctx.Deadline()
	left := time.Until(deadline)
	if !bounded || left > cfg.StopTimeout+cfg.ForceTimeout {
		return ctx, func() {}
	}
	o.root.Logger().Warn("fx allows less time than a graceful stop may need: raise fx.StopTimeout",
		"allowed", left, "needed", cfg.StopTimeout+cfg.ForceTimeout)
	return context.WithTimeout(ctx, left-min(cfg.ForceTimeout, left/2))
}

// release closes what the runtime owns if another hook failed before it could start.
func (o *owner) release(ctx context.Context) error {
	select {
	case <-o.root.Done():
		return nil // start or stop has returned its result
	default:
		_, err := o.root.Stop(ctx)
		return err
	}
}
