package supervisor_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

var cleanPhases = []string{"preparing", "starting", "running", "suspending", "settling", "draining", "stopping", "flushing", "stopped"}

// observed starts a rig whose observer notes each event's phase and then calls react.
func observed(t *testing.T, s script, react func()) (*rig, *journal) {
	t.Helper()
	var seen journal
	r := newRig(supervisor.Config{Observer: func(e supervisor.Event) {
		seen.add(string(e.Phase))
		react()
	}}, s)
	require.NoError(t, r.Start(background))
	return r, &seen
}

func TestAnObserverThatPanicsStillSeesEveryPhaseInOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r, seen := observed(t, nil, func() { panic("out of order") })
		report := r.stopCleanly(t)
		require.Equal(t, quietPeriod, report.Duration)
		require.Empty(t, report.Unfinished)
		require.Regexp(t, "level=ERROR.*out of order", r.logged())
		require.Equal(t, cleanPhases, seen.read())
	})
}

func TestAnObserverThatNeverReturnsDelaysNothingAndIsNamed(t *testing.T) {
	for name, react := range map[string]func(){"blocks": func() { time.Sleep(time.Hour) }, "exits": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				r, _ := observed(t, script{"stop b": waitsForCancel}, react)
				report, err := r.Stop(background)
				require.ErrorIs(t, err, shutdown.ErrTimeout)
				require.Equal(t, stopTimeout, report.Duration)
				require.Contains(t, report.Unfinished, unfinished("observer", "had not returned"))
				require.Contains(t, r.order("force"), "r")
			})
		})
	}
}

func TestAnObserverThatFallsBehindMissesEventsButNoPhase(t *testing.T) {
	bubble(t, func(t *testing.T) {
		proceed := make(chan struct{})
		r, seen := observed(t, nil, func() { <-proceed })
		for range 5000 {
			r.Publish(supervisor.Event{Type: supervisor.SlowHandler})
		}
		r.stopCleanly(t)
		close(proceed)
		pass(0)
		require.Equal(t, cleanPhases, seen.read(cleanPhases...))
		require.Len(t, seen.read(), 4096+len(cleanPhases[3:]))
	})
}
