package supervisor_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestWorkIsRefusedBeforeStart(t *testing.T) {
	require.ErrorIs(t, newRig(supervisor.Config{}, nil).admit(background), supervisor.ErrNotStarted)
}

func TestAStopWaitsForEveryLeaseThoughOneIsReleasedTwice(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		_, twice := r.lease(background, t)
		held, release := r.lease(background, t)
		r.beginStop()
		twice()
		twice()
		pass(10 * time.Second)
		require.Equal(t, shutdown.Settling, r.Phase())
		require.Empty(t, r.calls.read("quiesce", "stop"))
		require.NoError(t, held.Err())
		release()
		require.Equal(t, 10*time.Second+quietPeriod, r.stopCleanly(t).Duration)
	})
}

func TestAnyLeaseRestartsTheQuietPeriod(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		r.beginStop()
		for _, gap := range []time.Duration{90, 40, 70} {
			pass(gap * time.Millisecond)
			require.NoError(t, r.admit(background))
		}
		report := r.stopCleanly(t)
		require.Equal(t, 200*time.Millisecond+quietPeriod, report.Duration)
		require.Equal(t, 90*time.Millisecond, report.LongestGap)
		require.False(t, report.LastCall)
	})
}

func TestIdleTimeBeforeSettlingIsNoGap(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(supervisor.Config{ListenerDelay: 5 * time.Second, QuietPeriod: supervisor.NoQuietPeriod}, nil)
		require.NoError(t, r.Start(background))
		r.beginStop()
		for range 2 {
			pass(2 * time.Second)
			require.NoError(t, r.admit(background))
		}
		require.Zero(t, r.stopCleanly(t).LongestGap)
	})
}

func TestAStraySenderCannotTurnAStopIntoAForce(t *testing.T) {
	for _, quiet := range []time.Duration{time.Second, stopTimeout - time.Second} {
		bubble(t, func(t *testing.T) {
			r := newRig(supervisor.Config{QuietPeriod: quiet}, nil)
			require.NoError(t, r.Start(background))
			r.beginStop()
			for r.admit(background) == nil {
				pass(time.Second / 2)
			}
			report := r.stopCleanly(t)
			require.True(t, report.LastCall)
			require.Equal(t, stopTimeout/2, report.Duration)
			require.ElementsMatch(t, []rune("abc"), []rune(r.order("lastcall")))
			require.Empty(t, report.Unfinished)
		})
	}
}

func TestARunningChainGoesOnAfterTheLastCall(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		link, release := r.lease(background, t)
		r.beginStop()
		pass(stopTimeout/2 - 1)
		require.NoError(t, r.admit(background))
		pass(1)
		require.ErrorIs(t, r.admit(background), supervisor.ErrStopping)

		for range 3 { // each link outlives the one that made it
			next, releaseNext := r.lease(link, t)
			release()
			require.ErrorIs(t, r.admit(link), supervisor.ErrStopping, "a released lease admits nothing")
			link, release = next, releaseNext
			pass(time.Second)
		}
		release()
		r.stopCleanly(t)
	})
}

func TestAForceCancelsTheContextOfALease(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		leased, release := r.lease(background, t)
		defer release()
		_, err := r.Force()
		require.ErrorIs(t, err, shutdown.ErrForced)
		require.ErrorIs(t, context.Cause(leased), shutdown.ErrForced)
	})
}

func TestALeasesContextLastsAsLongAsTheLeasesTakenUnderIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		outer, releaseOuter := r.lease(background, t)
		limited, cancel := context.WithTimeout(outer, time.Hour)
		defer cancel()
		inner, releaseInner := r.lease(limited, t)
		releaseOuter()
		require.NoError(t, inner.Err())
		releaseInner()
		require.Error(t, outer.Err())
		r.stopCleanly(t)
	})
}

func TestALeaseKeepsTheMarkOfTheHandlerThatTookIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		gate := host.Gate(r.Root)
		leased, release := r.lease(context.WithValue(background, gate, "handler"), t)
		require.Equal(t, "handler", leased.Value(gate))
		release()
		r.stopCleanly(t)
	})
}

func TestComponentsStopAfterTheLastCallHasReturnedUnlessItHangs(t *testing.T) {
	for wait, fn := range map[time.Duration]step{time.Second / 2: takes(time.Second / 2), time.Second: hangs} {
		bubble(t, func(t *testing.T) {
			r := started(t, script{"lastcall a": fails(errBroken), "lastcall b": fn})
			_, release := r.lease(background, t)
			r.beginStop()
			pass(stopTimeout / 2)
			release()
			require.Equal(t, stopTimeout/2+wait, r.stopCleanly(t).Duration)
		})
	}
}
