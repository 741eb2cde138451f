package lullfx_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/lullfx"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBroken = errors.New("broken")

func module() fx.Option {
	return lullfx.Module(supervisor.Config{Logger: slog.New(slog.DiscardHandler), QuietPeriod: supervisor.NoQuietPeriod})
}

func build(t *testing.T, options ...fx.Option) (app *fx.App, root *supervisor.Root) {
	app = fx.New(append(options, fx.NopLogger, fx.Populate(&root))...)
	require.NoError(t, app.Err())
	return app, root
}

// stop is what fx.App.Run does on a signal.
func stop(app *fx.App) error {
	ctx, cancel := context.WithTimeout(context.Background(), app.StopTimeout())
	defer cancel()
	return app.Stop(ctx)
}

func TestTheRuntimeStartsLastAndStopsFirstInAnyOrderOfConstruction(t *testing.T) {
	for place := range 4 {
		var steps []string
		step := func(name string) func(context.Context) error {
			return func(context.Context) error { steps = append(steps, name); return nil }
		}
		client := func(l fx.Lifecycle) { l.Append(fx.Hook{OnStart: step("open"), OnStop: step("close")}) }
		options := []fx.Option{
			fx.Invoke(func(root *supervisor.Root) {
				root.Add(supervisor.Component{Name: "work", Start: step("start"), Stop: step("stop")})
			}),
			fx.Module("nested", fx.Invoke(client)),
			fx.Invoke(client),
			fx.Decorate(func(cfg supervisor.Config, l fx.Lifecycle) supervisor.Config { client(l); return cfg }),
			fx.Invoke(func(l fx.Lifecycle) { l.Append(fx.StartHook(func() { l.Append(fx.Hook{}) })) }),
		}
		app, _ := build(t, slices.Insert(options, place, module())...)
		require.NoError(t, app.Start(t.Context()))
		require.NoError(t, stop(app))
		assert.Equal(t, "open open open start stop close close close", strings.Join(steps, " "))
	}
}

func TestARuntimeThatEndsByItselfShutsTheApplicationDown(t *testing.T) {
	for code, end := range []func(*supervisor.Root){
		func(root *supervisor.Root) { _, _ = root.Stop(t.Context()) },
		func(root *supervisor.Root) { root.Fail(errBroken) },
	} {
		app, root := build(t, module())
		require.NoError(t, app.Start(t.Context()))
		end(root)
		assert.Equal(t, code, (<-app.Wait()).ExitCode)
		assert.ErrorIs(t, stop(app), []error{nil, errBroken}[code])
	}
}

func TestAFailedStartLeavesTheRuntimeStopped(t *testing.T) {
	fail := func(context.Context) error { return errBroken }
	for _, broken := range []fx.Option{
		fx.Invoke(func(l fx.Lifecycle) { l.Append(fx.Hook{OnStart: fail}) }),
		fx.Invoke(func(root *supervisor.Root) { root.Add(supervisor.Component{Name: "broken", Start: fail}) }),
	} {
		app, root := build(t, module(), broken)
		require.ErrorIs(t, app.Start(t.Context()), errBroken)
		assert.Equal(t, shutdown.Stopped, root.Phase())
	}
}

// busy starts an application with 20 s of work in hand, which is more than fx allows by default.
func busy(t *testing.T, options ...fx.Option) (*fx.App, *supervisor.Root) {
	app, root := build(t, options...)
	require.NoError(t, app.Start(t.Context()))
	_, release, err := root.Lease(t.Context())
	require.NoError(t, err)
	work := time.AfterFunc(20*time.Second, release)
	t.Cleanup(func() { work.Stop() })
	return app, root
}

func TestAStopMayTakeLongerThanFxAllowsByDefault(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		app, _ := busy(t, module())
		began := time.Now()
		require.NoError(t, stop(app))
		assert.Greater(t, time.Since(began), fx.DefaultTimeout)
	})
}

func TestAShortFxTimeoutForcesInTimeAndSaysWhy(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		closed := false
		app, root := busy(t, module(), fx.StopTimeout(5*time.Second),
			fx.Invoke(func(l fx.Lifecycle) { l.Append(fx.StopHook(func() { closed = true })) }))
		err := stop(app)
		require.ErrorIs(t, err, shutdown.ErrForced)
		assert.ErrorContains(t, err, "raise fx.StopTimeout")
		assert.Equal(t, shutdown.Stopped, root.Phase())
		assert.True(t, closed, "the other hooks still ran")
	})
}
