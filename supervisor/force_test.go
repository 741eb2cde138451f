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

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

var gracefulSteps = []string{"prepare", "start", "suspend", "unlisten", "quiesce", "stop"}

// reach drives a rig until component b is inside a step, which is fn. It returns Start's result.
func reach(t *testing.T, name string, fn step) (*rig, <-chan error) {
	t.Helper()
	r := newRig(supervisor.Config{}, script{name + " b": fn})
	start := r.beginStart(background)
	if r.Phase() == shutdown.Running {
		r.beginStop()
		pass(quietPeriod)
	}
	calls := r.calls.read()
	require.Equal(t, name+" b", calls[len(calls)-1])
	return r, start
}

func TestForceIsRepeatedWhenAStepThatItOverlappedReturns(t *testing.T) {
	for _, name := range gracefulSteps {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				r, start := reach(t, name, hangs)
				before := len(r.calls.read())
				began := time.Now()
				report, err := r.Force()
				require.Less(t, time.Since(began), forceTimeout)
				require.ErrorIs(t, err, shutdown.ErrForced)
				require.Equal(t, shutdown.Forced, report.Outcome)
				require.Equal(t, []shutdown.Unfinished{unfinished("b", name+" had not returned")}, report.Unfinished)
				require.ErrorIs(t, r.admit(background), supervisor.ErrStopping)
				if name == "prepare" || name == "start" {
					require.ErrorIs(t, <-start, shutdown.ErrForced)
				}
				require.Equal(t, "cbar", r.order("force"))

				pass(time.Hour)
				require.Equal(t, []string{"force c", "force b", "force a", "force r", "force b"}, r.calls.read()[before:])
			})
		})
	}
}

func TestForceCancelsTheStepInProgress(t *testing.T) {
	for _, name := range gracefulSteps {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				r, _ := reach(t, name, waitsForCancel)
				before := r.calls.read(gracefulSteps...)
				began := time.Now()
				_, err := r.Force()
				require.Zero(t, time.Since(began))
				require.EqualError(t, err, shutdown.ErrForced.Error())
				require.Equal(t, before, r.calls.read(gracefulSteps...))
			})
		})
	}
}

func TestForceHasTheLastWordWhenItRacesAStep(t *testing.T) {
	for _, name := range gracefulSteps {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				for range 10 {
					proceed := make(chan struct{})
					r, _ := reach(t, name, func(context.Context) error { <-proceed; return nil })
					go close(proceed)
					report, _ := r.Force()
					pass(0)
					for _, component := range "rabc" {
						if report.Outcome == shutdown.Clean { // the stop won
							require.Contains(t, r.order("stop"), string(component))
						} else {
							require.Equal(t, "force", r.lastStep(string(component)), r.calls.read())
						}
					}
				}
			})
		})
	}
}

func (r *rig) lastStep(component string) (last string) {
	for _, call := range r.calls.read() {
		if name, ok := strings.CutSuffix(call, " "+component); ok {
			last = name
		}
	}
	return last
}

func TestMailboxesCloseBeforeAnyComponentIsForced(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, script{"stop c": fails(errBroken), "force c": takes(time.Second / 2)})
		r.beginStop()
		require.False(t, host.Gate(r.Root).Forced())
		pass(quietPeriod)
		require.Equal(t, "c", r.order("force"))
		require.True(t, host.Gate(r.Root).Forced())
	})
}

func TestConcurrentForcesForceOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				_, err := r.Force()
				assert.EqualError(t, err, shutdown.ErrForced.Error())
			})
		}
		callers.Wait()
		require.Equal(t, "cbar", r.order("force"))
		require.Empty(t, r.calls.read("suspend", "quiesce", "stop"))
	})
}

func TestForceNamesLeasesAndDoesNotWaitForThem(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		_, release := r.lease(background, t)
		defer release()
		report, _ := r.Force()
		require.Zero(t, report.Duration)
		require.Equal(t, []shutdown.Unfinished{unfinished("leases", "1 not released")}, report.Unfinished)
	})
}

func TestResourcesGetTimeToCloseWhateverOtherForcesDo(t *testing.T) {
	for name, fault := range map[string]step{"hang": hangs, "slow": takes(900 * time.Millisecond)} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				left := make(chan time.Duration, 1)
				r := newRig(supervisor.Config{}, script{"force r": func(ctx context.Context) error {
					deadline, _ := ctx.Deadline()
					left <- time.Until(deadline)
					return nil
				}})
				for i := range 8 {
					r.Add(supervisor.Component{Name: fmt.Sprint("stuck ", i), Force: fault})
				}
				require.NoError(t, r.Start(background))
				report, _ := r.Force()
				require.Equal(t, forceTimeout, report.Duration)
				require.Equal(t, "cbar", r.order("force"))
				require.GreaterOrEqual(t, <-left, forceTimeout/5)
				require.Contains(t, report.Unfinished, unfinished("stuck 0", "force had not returned"))
			})
		})
	}
}
