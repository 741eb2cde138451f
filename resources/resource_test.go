package resources_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

type closer func()

func (c closer) Close() error { c(); return nil }

func TestOwnedClientsCloseOnceAndInReverseHoweverTheRuntimeEnds(t *testing.T) {
	startFails := func(r *rig) { require.Error(r.t, r.Start(context.Background())) }
	stop := func(r *rig) { r.start(); _, _ = r.stop() }
	for name, c := range map[string]struct {
		middle    resources.Resource
		component supervisor.Component
		end       func(*rig)
	}{
		"clean stop":         {end: stop},
		"force":              {end: func(r *rig) { r.start(); _, _ = r.Force() }},
		"fatal failure":      {end: func(r *rig) { r.start(); r.Fail(errBroken); <-r.Done() }},
		"stop before start":  {end: func(r *rig) { _, _ = r.stop() }},
		"force before start": {end: func(r *rig) { _, _ = r.Force() }},
		"invalid settings":   {middle: resources.Resource{Validate: func() error { return errBroken }}, end: startFails},
		"failed open":        {middle: resources.Resource{Open: fail}, end: startFails},
		"slow open":          {middle: resources.Resource{Open: takes(time.Hour)}, end: startFails},
		"failed prepare":     {component: supervisor.Component{Prepare: fail}, end: startFails},
		"failed start":       {component: supervisor.Component{Start: fail}, end: startFails},
		"failed stop":        {component: supervisor.Component{Stop: fail}, end: stop},
		"slow stop":          {component: supervisor.Component{Stop: takes(time.Hour)}, end: stop},
		"failed flush":       {middle: resources.Resource{Flush: fail}, end: stop},
		"slow flush":         {middle: resources.Resource{Flush: takes(time.Hour)}, end: stop},
		"failed close":       {middle: resources.Resource{Close: fail}, end: stop},
		"slow close":         {middle: resources.Resource{Close: takes(time.Hour)}, end: stop},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
				resources.Own(r.Root, "transport", closer(func() { r.note("close transport") }))
				c.middle.Name, c.component.Name = "middle", "component"
				r.add(c.middle)
				resources.Own(r.Root, "client", closer(func() { r.note("close client") }))
				r.Add(c.component)
				closes := func() []string {
					return slices.DeleteFunc(r.notes(), func(n string) bool { return !strings.HasPrefix(n, "close") })
				}
				want := []string{"close client", "close middle", "close transport"}

				c.end(r)
				require.Equal(t, want, closes())
				_, _ = r.stop()
				_, _ = r.Force()
				time.Sleep(time.Hour)
				require.Equal(t, want, closes())
			})
		})
	}
}

func TestResourcesOpenBeforeComponentsAndFlushAfterThemWithTelemetryLast(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		r.Add(supervisor.Component{Name: "intake", Prepare: r.noted("prepare", nil), Stop: r.noted("stop", nil)})
		r.add(resources.Resource{Name: "logs", Telemetry: true})
		r.add(resources.Resource{Name: "data", Flush: func(context.Context) error {
			time.Sleep(time.Second)
			r.note("flushed data")
			return nil
		}})
		r.start()
		report, err := r.stop()
		require.NoError(t, err)
		require.Empty(t, report.Unfinished)
		require.Equal(t, []string{
			"open logs", "open data", "prepare", "stop",
			"flush data", "flushed data", "flush logs", "close data", "close logs",
		}, r.notes())
	})
}

func TestFlushesRunAtTheSameTime(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		for _, name := range []string{"a", "b", "c"} {
			r.add(resources.Resource{Name: name, Flush: takes(10 * time.Second)})
		}
		r.start()
		report, err := r.stop()
		require.NoError(t, err)
		require.Less(t, report.Duration, 11*time.Second)
	})
}

func TestAFailedFlushSkipsNothingAndEveryErrorComesBackOnce(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		r.add(resources.Resource{Name: "a", Flush: fail, Close: fail})
		r.add(resources.Resource{Name: "b", Flush: func(context.Context) error { panic("flush of b") }})
		r.add(resources.Resource{Name: "logs", Telemetry: true})
		r.start()
		_, err := r.stop()
		require.ErrorIs(t, err, errBroken)
		require.ErrorAs(t, err, new(*policy.PanicError))
		require.Equal(t, 1, strings.Count(err.Error(), "flush a: broken"))
		require.Equal(t, 1, strings.Count(err.Error(), "close a: broken"))
		require.Equal(t, []string{"flush logs", "close logs", "close b", "close a"}, r.notes()[5:],
			"and nothing is aborted once it has closed")
	})
}

func TestAFailedFlushIsReportedEvenIfAnotherRunsOutOfTime(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		r.add(resources.Resource{Name: "slow", Flush: r.hang})
		r.add(resources.Resource{Name: "failing", Flush: fail})
		r.start()
		report, err := r.stop()
		require.ErrorIs(t, err, shutdown.ErrTimeout)
		require.ErrorContains(t, err, "flush failing: broken")
		require.Equal(t, []string{"slow"}, named(report))
	})
}

func TestALongFlushGetsTheWholeDeadlineAndNoMore(t *testing.T) {
	stop := func(r *rig) (shutdown.Report, error) {
		r.add(resources.Resource{Name: "archive", Flush: takes(15 * time.Second)})
		r.start()
		return r.stop()
	}
	bubble(t, supervisor.Config{StopTimeout: 30 * time.Second}, func(t *testing.T, r *rig) {
		report, err := stop(r)
		require.NoError(t, err)
		require.GreaterOrEqual(t, report.Duration, 15*time.Second)
	})
	bubble(t, supervisor.Config{StopTimeout: 5 * time.Second}, func(t *testing.T, r *rig) {
		report, err := stop(r)
		require.ErrorIs(t, err, shutdown.ErrTimeout)
		require.Equal(t, 5*time.Second, report.Duration)
		require.Equal(t, []string{"archive"}, named(report))
	})
}

func TestACloseThatDoesNotFinishIsNamedAndTheOthersStillClose(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(*rig) (shutdown.Report, error)
		limit time.Duration
	}{
		"stop":              {func(r *rig) (shutdown.Report, error) { r.start(); return r.stop() }, stopTimeout},
		"force":             {func(r *rig) (shutdown.Report, error) { r.start(); return r.Force() }, forceTimeout},
		"stop before start": {(*rig).stop, forceTimeout},
	} {
		for manner, cancellable := range map[string]bool{"hung": false, "cancellable": true} {
			t.Run(name+"/"+manner, func(t *testing.T) {
				bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
					stuck := resources.Resource{Name: "stuck", Close: r.hang}
					if cancellable {
						stuck.Close = takes(time.Hour)
					}
					r.add(resources.Resource{Name: "healthy"})
					r.add(stuck)
					report, err := c.end(r)
					require.ErrorContains(t, err, "close stuck")
					require.Equal(t, []string{"stuck"}, named(report))
					require.Contains(t, r.notes(), "close healthy")
					require.LessOrEqual(t, report.Duration, c.limit)
				})
			})
		}
	}
}

func TestAForceAbortsDataThenTelemetryAndFlushesNothing(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		r.add(resources.Resource{Name: "logs", Telemetry: true, Abort: func(ctx context.Context) {
			if takes(100*time.Millisecond)(ctx) == nil {
				r.note("sent logs")
			}
		}})
		r.add(resources.Resource{Name: "data", Abort: func(ctx context.Context) { _ = r.hang(ctx) }})
		r.start()
		report, _ := r.Force()
		require.Equal(t, []string{"abort data", "abort logs", "sent logs", "close data", "close logs"}, r.notes()[2:])
		require.Equal(t, []string{"data"}, named(report))
	})
}

func TestAnAbortThatPanicsIsReported(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		r.add(resources.Resource{Name: "data", Abort: func(context.Context) { panic("abort of data") }})
		r.start()
		_, err := r.Force()
		require.ErrorAs(t, err, new(*policy.PanicError))
	})
}

func TestAFailedOpenNamesItsResourceAndOnlyWhatOpenedIsFlushed(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		r.add(resources.Resource{Name: "a"})
		r.add(resources.Resource{Name: "b", Open: fail})
		r.add(resources.Resource{Name: "c"})
		require.ErrorContains(t, r.Start(t.Context()), "open b: broken")
		require.Equal(t, []string{"open a", "open b", "flush a", "close c", "close b", "close a"}, r.notes())
	})
}

func TestWhatOpensAfterAForceIsStillClosed(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		connect := make(chan struct{})
		r.add(resources.Resource{Name: "late", Open: func(context.Context) error { <-connect; return nil }})
		started := async(func() error { return r.Start(t.Context()) })
		report, _ := r.Force()
		require.Error(t, <-started)
		require.Equal(t, []string{"late"}, named(report))
		require.NotContains(t, r.notes(), "close late")

		close(connect)
		synctest.Wait()
		require.Equal(t, []string{"open late", "abort late", "close late"}, r.notes())
	})
}

func TestAResourceCannotBeAddedAfterStart(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		r.start()
		require.PanicsWithValue(t, "resources: late was added after Start or Stop", func() { r.add(resources.Resource{Name: "late"}) })
	})
}
