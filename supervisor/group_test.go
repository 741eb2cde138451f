package supervisor_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

var errCrash = errors.New("crash")

// crew makes workers that run until they are told to crash.
type crew struct {
	root *supervisor.Root

	mu      sync.Mutex
	starts  map[string]int
	stopped []string
	crashes map[string]chan error
}

func newCrew() *crew {
	root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})
	return &crew{root: root, starts: map[string]int{}, crashes: map[string]chan error{}}
}

func (c *crew) hire(g *supervisor.Group, until supervisor.Until, names ...string) {
	for _, name := range names {
		crash := make(chan error)
		c.crashes[name] = crash
		g.Add(supervisor.Worker{Name: name, Until: until, Run: func(ctx context.Context) error {
			c.mu.Lock()
			c.starts[name]++
			c.mu.Unlock()
			select {
			case err := <-crash:
				return err
			case <-ctx.Done():
				c.mu.Lock()
				defer c.mu.Unlock()
				c.stopped = append(c.stopped, name)
				return ctx.Err()
			}
		}})
	}
}

func (c *crew) stop(t *testing.T) {
	_, err := c.root.Stop(t.Context())
	require.NoError(t, err)
}

func TestAStrategyRestartsTheChildrenThatItNames(t *testing.T) {
	for strategy, want := range map[policy.Strategy]struct {
		starts  map[string]int
		stopped []string
	}{
		policy.OneForOne:  {map[string]int{"a": 1, "b": 2, "c": 1}, []string{"c", "b", "a"}},
		policy.OneForAll:  {map[string]int{"a": 2, "b": 2, "c": 2}, []string{"c", "a", "c", "b", "a"}},
		policy.RestForOne: {map[string]int{"a": 1, "b": 2, "c": 2}, []string{"c", "c", "b", "a"}},
	} {
		bubble(t, func(t *testing.T) {
			c := newCrew()
			c.hire(supervisor.NewGroup(c.root, "g", supervisor.GroupConfig{Strategy: strategy}), supervisor.UntilStopped, "a", "b", "c")
			require.NoError(t, c.root.Start(t.Context()))
			c.crashes["b"] <- errCrash
			pass(time.Second)
			c.stop(t)
			assert.Equal(t, want.starts, c.starts, strategy)
			assert.Equal(t, want.stopped, c.stopped, strategy)
		})
	}
}

func TestAnEscalationRestartsTheInnerGroupAndThenEndsTheRuntime(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCrew()
		outer := supervisor.NewGroup(c.root, "outer", supervisor.GroupConfig{
			Policy: policy.Policy{Intensity: policy.Intensity{Restarts: 1, Within: time.Minute}},
		})
		c.hire(outer, supervisor.UntilClosed, "bystander")
		c.hire(outer.Group("inner", supervisor.GroupConfig{Policy: policy.Policy{}.Always(policy.Escalate)}), supervisor.UntilClosed, "a", "b")
		require.NoError(t, c.root.Start(t.Context()))
		c.crashes["a"] <- errCrash
		pass(time.Second)
		assert.Equal(t, shutdown.Running, c.root.Phase())
		c.crashes["a"] <- errCrash
		<-c.root.Done()
		_, err := c.root.Stop(t.Context())
		require.ErrorIs(t, err, errCrash)
		assert.Equal(t, map[string]int{"bystander": 1, "a": 2, "b": 2}, c.starts)
	})
}

func TestAWorkerThatKeepsPanickingBacksOffToTheCapAndStopsNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCrew()
		var starts []time.Time
		supervisor.NewGroup(c.root, "g", supervisor.GroupConfig{}).Add(supervisor.Worker{Name: "w", Run: func(context.Context) error {
			starts = append(starts, time.Now())
			panic("always")
		}})
		require.NoError(t, c.root.Start(t.Context()))
		pass(2 * time.Minute)
		c.stop(t)
		last := len(starts) - 1
		assert.LessOrEqual(t, starts[1].Sub(starts[0]), 100*time.Millisecond)
		assert.InDelta(t, 9, starts[last].Sub(starts[last-1]).Seconds(), 1)
	})
}

func TestAWorkerThatIsDoneStaysDoneAndTheOthersEndAtTheirPointOfTheStop(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCrew()
		g := supervisor.NewGroup(c.root, "g", supervisor.GroupConfig{Strategy: policy.OneForAll})
		c.hire(g, supervisor.UntilSuspended, "suspended")
		c.hire(g, supervisor.UntilClosed, "closed", "done")
		require.NoError(t, c.root.Start(t.Context()))
		c.crashes["done"] <- nil
		pass(time.Minute)
		c.stop(t)
		assert.Equal(t, 1, c.starts["done"])
		assert.Equal(t, []string{"suspended", "closed"}, c.stopped)
	})
}

func TestAWorkerThatIgnoresTheStopIsNamed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCrew()
		supervisor.NewGroup(c.root, "g", supervisor.GroupConfig{}).Add(supervisor.Worker{Name: "deaf", Run: hangs})
		require.NoError(t, c.root.Start(t.Context()))
		report, err := c.root.Stop(t.Context())
		require.ErrorIs(t, err, shutdown.ErrTimeout)
		assert.Contains(t, report.Unfinished, unfinished("g/deaf", "still running"))
	})
}

func TestAGroupsMistakesComeBackFromStart(t *testing.T) {
	c := newCrew()
	g := supervisor.NewGroup(c.root, "g", supervisor.GroupConfig{})
	g.Group("inner", supervisor.GroupConfig{Strategy: "all-for-none"}).Add(supervisor.Worker{Name: "idle"})
	err := c.root.Start(t.Context())
	require.ErrorIs(t, err, supervisor.ErrInvalid)
	assert.ErrorContains(t, err, `g/inner: GroupConfig.Strategy is "all-for-none"`)
	assert.ErrorContains(t, err, "g/inner/idle: Worker.Run is nil")
}
