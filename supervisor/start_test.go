package supervisor_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestEveryComponentPreparesBeforeAnyStarts(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, script{"prepare a": takes(time.Second), "start a": takes(time.Second)})
		pass(time.Minute)
		require.Empty(t, r.calls.read())
		require.Equal(t, shutdown.Created, r.Phase())

		require.NoError(t, r.Start(background))
		require.Equal(t, []string{"prepare r", "prepare a", "prepare b", "prepare c", "start a", "start b", "start c"}, r.calls.read())
		pass(2 * startTimeout)
		require.Equal(t, shutdown.Running, r.Phase())
		r.stopCleanly(t)
	})
}

func TestStartNamesEveryMistakeBeforeAnythingRuns(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{StartTimeout: -1, QuietPeriod: stopTimeout, ListenerDelay: stopTimeout / 2}, nil)
		r.Add(supervisor.Component{Name: "a"})
		r.Add(supervisor.Component{})
		r.Add(supervisor.Component{Name: "mailer", Validate: func() error { return errBroken }})
		r.Add(supervisor.Component{Name: "cache", Validate: func() error { return panics(background) }})

		err := r.Start(background)
		require.ErrorIs(t, err, supervisor.ErrInvalid)
		require.ErrorIs(t, err, errBroken)
		for _, mistake := range []string{
			"Config.StartTimeout is -1ns", "Config.QuietPeriod is 25s", "Config.ListenerDelay is 12.5s",
			"a is registered twice", "Name is empty", "mailer: broken", "out of order",
		} {
			require.ErrorContains(t, err, mistake)
		}
		require.Equal(t, []string{"force c", "force b", "force a", "force r"}, r.calls.read())
	})
}

func TestASlowValidateDoesNotHoldUpAStop(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, nil)
		r.Add(supervisor.Component{Name: "slow", Validate: func() error { return hangs(background) }})
		start := r.beginStart(background)
		require.Zero(t, r.stopCleanly(t).Duration)
		require.ErrorIs(t, <-start, supervisor.ErrStopped)
		require.Empty(t, r.order("prepare"))
	})
}

func TestAFailedStartRollsBackWhatWasEntered(t *testing.T) {
	for call, stops := range map[string]string{"prepare r": "r", "prepare b": "bar", "start b": "cbar"} {
		for cause, fault := range map[string]step{"broken": fails(errBroken), "out of order": panics, "passed its timeout": waitsForCancel} {
			t.Run(call+" "+cause, func(t *testing.T) {
				bubble(t, func(t *testing.T) {
					r := newRig(supervisor.Config{}, script{call: fault})
					err := r.Start(background)
					require.ErrorContains(t, err, call)
					require.ErrorContains(t, err, cause)
					require.Equal(t, stops, r.order("stop"))
					require.Empty(t, r.calls.read("start c", "suspend", "quiesce", "force"))

					report, stopErr := r.Stop(background)
					require.Same(t, err, stopErr)
					require.Equal(t, shutdown.Failed, report.Outcome)
				})
			})
		}
	}
}

func TestOneTimeoutCoversAllOfStartUp(t *testing.T) {
	bubble(t, func(t *testing.T) {
		began := time.Now()
		r := newRig(supervisor.Config{}, script{"prepare a": takes(20 * time.Second), "start b": waitsForCancel})
		require.ErrorIs(t, r.Start(background), supervisor.ErrStartTimeout)
		require.Equal(t, startTimeout, time.Since(began))
	})
}

func TestAFailedRollbackForcesAllAndKeepsTheFirstError(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, script{"prepare b": fails(errBroken), "stop b": fails(errLater)})
		err := r.Start(background)
		require.ErrorIs(t, primary(t, err), errBroken)
		require.ErrorIs(t, err, errLater)
		require.Equal(t, "cbar", r.order("force"))
	})
}

func TestAStopDuringStartUpRollsBackOnceTheStepHasReturned(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, script{"prepare b": func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			return errBroken
		}})
		start := r.beginStart(background)
		r.beginStop()
		require.Empty(t, r.order("stop"))
		require.ErrorIs(t, r.admit(background), supervisor.ErrStopping)

		report := r.stopCleanly(t)
		require.Equal(t, shutdown.PhaseTime{Phase: shutdown.Stopping, Duration: time.Second}, report.Phases[0])
		require.ErrorIs(t, <-start, supervisor.ErrStopped)
		require.Equal(t, "bar", r.order("stop"))
		require.Contains(t, r.logged(), "prepare b: broken")
	})
}

func TestARollbackKeepsResourcesOpenForWorkThatWasAdmitted(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, script{"start b": takes(time.Second), "start c": fails(errBroken)})
		start := r.beginStart(background)
		_, release := r.lease(background, t)
		pass(5 * time.Second)
		require.Equal(t, "cba", r.order("stop"))
		release()
		require.ErrorIs(t, <-start, errBroken)
		require.Equal(t, "cbar", r.order("stop"))
	})
}

func TestCancellingStartForces(t *testing.T) {
	for name, s := range map[string]script{
		"in prepare":      {"prepare b": waitsForCancel},
		"in start":        {"start b": waitsForCancel},
		"in the rollback": {"start b": fails(errBroken), "stop b": waitsForCancel},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				r := newRig(supervisor.Config{}, s)
				ctx, cancel := context.WithCancel(background)
				start := r.beginStart(ctx)
				cancel()
				require.ErrorIs(t, <-start, context.Canceled)
				report, _ := r.Stop(background)
				require.Equal(t, shutdown.Forced, report.Outcome)
				require.Zero(t, report.Duration)
				require.Equal(t, []string{"force c", "force a", "force r"}, r.calls.read("force c", "force a", "force r"))
			})
		})
	}
}

func TestStartsContextsMeanNothingOnceItHasReturned(t *testing.T) {
	bubble(t, func(t *testing.T) {
		kept := make(chan context.Context, 1)
		r := newRig(supervisor.Config{}, script{"start a": func(ctx context.Context) error { kept <- ctx; return nil }})
		ctx, cancel := context.WithCancel(background)
		require.NoError(t, r.Start(ctx))
		require.Error(t, (<-kept).Err())
		cancel()
		pass(time.Minute)
		require.Equal(t, shutdown.Running, r.Phase())
		r.stopCleanly(t)
	})
}

func TestRepeatedAndConcurrentStartsStartOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, script{"prepare b": takes(time.Second)})
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				assert.NoError(t, r.Start(background))
				assert.Equal(t, shutdown.Running, r.Phase())
			})
		}
		pass(0)
		impatient, cancel := context.WithCancel(background)
		cancel()
		require.ErrorIs(t, r.Start(impatient), context.Canceled)
		callers.Wait()

		require.NoError(t, r.Start(background), "while it runs")
		r.beginStop()
		require.NoError(t, r.Start(background), "while it drains")
		r.stopCleanly(t)
		require.ErrorIs(t, r.Start(background), supervisor.ErrStopped)
		require.Equal(t, "rabc", r.order("prepare"))
		require.Equal(t, "abc", r.order("start"))
	})
}

func TestAStopBeforeStartIsFinalAndReleasesEverything(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, script{"force b": takes(time.Millisecond)})
		r.beginStop()
		require.ErrorIs(t, r.Start(background), supervisor.ErrStopped)
		require.Equal(t, shutdown.Forcing, r.Phase(), "Start must not wait for the clean-up")
		_, err := r.Run(background)
		require.ErrorIs(t, err, supervisor.ErrStopped)

		r.stopCleanly(t)
		require.Equal(t, []string{"force c", "force b", "force a", "force r"}, r.calls.read())
		require.ErrorIs(t, r.admit(background), supervisor.ErrStopping)
		require.Panics(t, func() { r.add("late") })
	})
}

func TestAStopBeforeStartThatCannotReleaseIsAnError(t *testing.T) {
	bubble(t, func(t *testing.T) {
		report, err := newRig(supervisor.Config{}, script{"force r": hangs}).Stop(background)
		require.ErrorIs(t, err, shutdown.ErrTimeout)
		require.Equal(t, []shutdown.Unfinished{unfinished("resources", "force had not returned")}, report.Unfinished)
	})
}

func TestRunStopsGracefullyWhenItsContextEnds(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, nil)
		ctx, cancel := context.WithTimeout(background, time.Minute)
		defer cancel()
		report, err := r.Run(ctx)
		require.NoError(t, err)
		require.Equal(t, quietPeriod, report.Duration)
		require.Equal(t, "cbar", r.order("stop"))
		_, err = r.Run(background)
		require.ErrorIs(t, err, supervisor.ErrStopped)
	})
}

func TestRunReturnsAFailureThatCameBeforeIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, nil)
		r.Fail(errBroken)
		<-r.Done()
		_, err := r.Run(background)
		require.True(t, errors.Is(err, errBroken) && errors.Is(err, supervisor.ErrStopped), err)
	})
}

func TestTheReportOfAnInvalidConfigurationHasNoPhases(t *testing.T) {
	bubble(t, func(t *testing.T) {
		report, err := newRig(supervisor.Config{StopTimeout: -1}, nil).Run(background)
		require.ErrorIs(t, err, supervisor.ErrInvalid)
		require.Equal(t, shutdown.Failed, report.Outcome)
		require.Empty(t, report.Phases)
	})
}

func TestAStepThatPanicsHasItsStackLogged(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, script{"prepare b": panics})
		require.ErrorContains(t, r.Start(background), "out of order")
		require.Regexp(t, `component=b step=prepare .*supervisor_test\.panics`, r.logged())
	})
}
