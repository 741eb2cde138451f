package supervisor_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestAGracefulStopGoesInOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{ListenerDelay: time.Second}, script{
			"quiesce a": takes(2 * time.Second), "stop c": takes(3 * time.Second), "stop r": takes(4 * time.Second),
		})
		require.NoError(t, r.Start(background))
		startUp := len(r.calls.read())

		r.beginStop()
		pass(time.Second - 1)
		require.Equal(t, shutdown.Suspending, r.Phase())
		require.Equal(t, "abc", r.order("suspend"))
		require.Empty(t, r.order("unlisten"))
		require.NoError(t, r.admit(background))
		pass(1 + quietPeriod)
		require.ErrorIs(t, r.admit(background), supervisor.ErrStopping)

		require.Equal(t, shutdown.Report{
			Outcome: shutdown.Clean, Duration: 10*time.Second + quietPeriod,
			Phases: []shutdown.PhaseTime{
				{Phase: shutdown.Suspending, Duration: time.Second},
				{Phase: shutdown.Settling, Duration: quietPeriod},
				{Phase: shutdown.Draining, Duration: 2 * time.Second},
				{Phase: shutdown.Stopping, Duration: 3 * time.Second},
				{Phase: shutdown.Flushing, Duration: 4 * time.Second},
			},
		}, r.stopCleanly(t))
		require.Equal(t, []string{
			"suspend a", "suspend b", "suspend c", "unlisten a", "unlisten b", "unlisten c",
			"quiesce a", "quiesce b", "quiesce c", "stop c", "stop b", "stop a", "stop r",
		}, r.calls.read()[startUp:])
		require.Equal(t, shutdown.Stopped, r.Phase())
	})
}

func TestASourceThatFailsToSuspendIsOnlyAWarning(t *testing.T) {
	for name, fault := range map[string]step{"error": fails(errBroken), "panic": panics, "hang": hangs} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				r := started(t, script{"suspend a": fault})
				r.stopCleanly(t)
				require.Equal(t, "abc", r.order("suspend"))
				require.Equal(t, "abc", r.order("quiesce"))
				require.Empty(t, r.order("force"))
				require.Regexp(t, "level=WARN.*suspend a", r.logged())
			})
		})
	}
}

func TestManySourcesThatHangInSuspendDoNotForce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{}, nil)
		for i := range 40 {
			r.Add(supervisor.Component{Name: fmt.Sprint("source ", i), Suspend: hangs})
		}
		require.NoError(t, r.Start(background))
		report := r.stopCleanly(t)
		require.False(t, report.LastCall)
		require.Len(t, report.Unfinished, 40)
	})
}

func TestOneDeadlineBoundsTheWholeStop(t *testing.T) {
	untilDeadline := func(ctx context.Context) error { // as a connection's own deadline does
		deadline, _ := ctx.Deadline()
		time.Sleep(time.Until(deadline))
		return errBroken
	}
	for name, fault := range map[string]step{"cancelled": waitsForCancel, "own timer": untilDeadline} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				r := started(t, script{"stop c": takes(20 * time.Second), "stop b": fault})
				report, err := r.Stop(background)
				require.ErrorIs(t, primary(t, err), shutdown.ErrTimeout)
				require.Equal(t, shutdown.TimedOut, report.Outcome)
				require.Equal(t, stopTimeout, report.Duration)
				require.Equal(t, []shutdown.Unfinished{unfinished("b", "stop had not returned")}, report.Unfinished)
				require.Equal(t, "cb", r.order("stop"))
				require.Contains(t, r.order("force"), "a")
			})
		})
	}
}

func TestACallersContextBoundsOnlyItsOwnWait(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, script{"stop b": takes(10 * time.Second)})
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		_, err := r.Stop(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, 10*time.Second+quietPeriod, r.stopCleanly(t).Duration)
		_, err = r.Stop(ctx)
		require.NoError(t, err, "a result that is there wins over a context that has ended")
	})
}

func TestAllCallersGetOneResultThatNeverChanges(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, script{"stop b": hangs})
		reports, errs := make([]shutdown.Report, 8), make([]error, 8)
		var callers sync.WaitGroup
		for i := range reports {
			callers.Go(func() {
				time.Sleep(time.Duration(i) * time.Second)
				reports[i], errs[i] = r.Stop(background)
			})
		}
		callers.Wait()
		require.Equal(t, stopTimeout+forceTimeout/20, reports[0].Duration)

		reports[0].Phases[0].Phase, reports[0].Unfinished[0].Name = "scribbled", "scribbled"
		r.Fail(errLater)
		r.Abandon(unfinished("late", "too late"))
		pass(2 * time.Hour)
		reports[0], errs[0] = r.Force()
		assert.NotContains(t, reports[0].String(), "scribbled")
		for i := range reports {
			assert.Equal(t, reports[0], reports[i])
			assert.Same(t, errs[0], errs[i])
		}
	})
}

func TestAFailedStopStepForcesAndCleanUpGoesOn(t *testing.T) {
	for _, call := range []string{"unlisten b", "quiesce b", "stop b", "stop r"} {
		t.Run(call, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				r := started(t, script{call: fails(errBroken), "force c": panics, "force a": fails(errLater)})
				report, err := r.Stop(background)
				require.Equal(t, shutdown.Forced, report.Outcome)
				require.ErrorIs(t, primary(t, err), errBroken)
				require.ErrorIs(t, err, errLater)
				require.ErrorContains(t, err, "out of order")
				calls := r.calls.read()
				require.Equal(t, []string{call, "force c", "force b", "force a", "force r"}, calls[len(calls)-5:])
			})
		})
	}
}

func TestAFatalFailureClosesAdmissionAtOnceAndDrains(t *testing.T) {
	for name, stopFor := range map[string]time.Duration{"running": 0, "listener delay": time.Second, "settling": 6 * time.Second} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				r := newRig(supervisor.Config{ListenerDelay: 5 * time.Second}, nil)
				require.NoError(t, r.Start(background))
				leased, release := r.lease(background, t)
				if stopFor > 0 {
					r.beginStop()
					pass(stopFor)
				}
				r.Fail(errBroken)
				require.ErrorIs(t, r.admit(leased), supervisor.ErrStopping)
				r.Fail(errLater)
				pass(time.Second)
				require.Equal(t, shutdown.Draining, r.Phase())
				require.Empty(t, r.order("stop"))

				release()
				report, err := r.Stop(background)
				require.ErrorIs(t, primary(t, err), errBroken)
				require.ErrorIs(t, err, errLater)
				require.Equal(t, shutdown.Failed, report.Outcome)
				require.Equal(t, stopFor+time.Second, report.Duration)
				require.Equal(t, "cbar", r.order("stop"))
			})
		})
	}
}

func TestAFloodOfFatalFailuresMakesABoundedError(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		_, release := r.lease(background, t)
		for range 300 {
			r.Fail(nil)
		}
		release()
		_, err := r.Stop(background)
		require.Equal(t, 100, strings.Count(err.Error(), "gave no cause"))
	})
}
