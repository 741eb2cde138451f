package supervisor_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

var faults = map[string]step{
	"fails": fails(errBroken), "panics": panics, "hangs": hangs, "waits": waitsForCancel, "is slow": takes(time.Second),
}

// move is one call that a user makes, on a goroutine of its own.
type move struct {
	After time.Duration // since the move before; with none the two race
	Call  string
	Lasts time.Duration // the caller's context, or its lease
}

func drawScript(t *rapid.T) script {
	s := script{}
	steps := append([]string{"lastcall", "force"}, gracefulSteps...)
	for range rapid.IntRange(0, 4).Draw(t, "faults") {
		call := rapid.SampledFrom(steps).Draw(t, "step") + " " + rapid.SampledFrom([]string{"a", "b", "c", "r"}).Draw(t, "component")
		s[call] = faults[rapid.SampledFrom([]string{"fails", "panics", "hangs", "waits", "is slow"}).Draw(t, "fault")]
	}
	return s
}

func drawMoves(t *rapid.T) []move {
	times := rapid.SampledFrom([]time.Duration{0, time.Millisecond, quietPeriod, time.Second, stopTimeout / 2, stopTimeout, startTimeout})
	calls := rapid.SampledFrom([]string{"lease", "stop", "start", "run", "force", "fail"})
	moves := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) move {
		return move{times.Draw(t, "after"), calls.Draw(t, "call"), times.Draw(t, "lasts")}
	}), 0, 8).Draw(t, "moves")
	if rapid.IntRange(0, 4).Draw(t, "opening") < 4 { // most runs get past start-up
		moves = slices.Insert(moves, 0, move{Call: "start", Lasts: time.Minute}, move{After: time.Millisecond, Call: "lease", Lasts: times.Draw(t, "lease")})
	}
	return moves
}

// trial plays moves on a rig.
type trial struct {
	*rig
	t       *rapid.T
	callers sync.WaitGroup
	leases  atomic.Int32
	reports journal
}

func (tr *trial) play(m move) {
	ctx, cancel := context.WithTimeout(background, m.Lasts)
	defer cancel()
	began := time.Now()
	switch m.Call {
	case "start":
		_ = tr.Start(ctx)
		assert.LessOrEqual(tr.t, time.Since(began), m.Lasts+forceTimeout, "Start outlasted its context")
	case "run":
		report, _ := tr.Run(ctx)
		tr.reports.add(report.String())
	case "stop":
		if report, _ := tr.Stop(ctx); report.Outcome != "" {
			tr.reports.add(report.String())
		}
		assert.LessOrEqual(tr.t, time.Since(began), m.Lasts, "Stop outlasted its context")
	case "force":
		report, _ := tr.Force()
		tr.reports.add(report.String())
		assert.LessOrEqual(tr.t, time.Since(began), forceTimeout)
	case "fail":
		tr.Fail(errLater)
		assert.ErrorIs(tr.t, tr.admit(background), supervisor.ErrStopping)
	case "lease":
		if _, release, err := tr.Lease(ctx); err == nil {
			tr.leases.Add(1)
			time.Sleep(m.Lasts)
			tr.leases.Add(-1)
			release()
		}
	}
}

func TestAnySequenceOfCallsAndFaultsEndsInOneOrderlyStop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, moves := drawScript(t), drawMoves(t)
		defer fakeclock.Serialize()()
		rapid.SyncTest(t, func(t *rapid.T) {
			defer time.Sleep(24 * time.Hour)
			tr := &trial{t: t, rig: newRig(supervisor.Config{}, s)}
			flush := s["stop r"]
			s["stop r"] = func(ctx context.Context) error {
				assert.Zero(t, tr.leases.Load(), "resources closed under a lease")
				if flush == nil {
					return nil
				}
				return flush(ctx)
			}
			for _, m := range moves {
				time.Sleep(m.After)
				tr.callers.Go(func() { tr.play(m) })
			}
			report, err := tr.Stop(background)
			tr.callers.Wait()
			pass(12 * time.Hour)

			require.Equal(t, report.Outcome == shutdown.Clean, err == nil, "%v: %v", report, err)
			require.LessOrEqual(t, report.Duration, stopTimeout+forceTimeout)
			for _, seen := range tr.reports.read() {
				require.Equal(t, report.String(), seen)
			}
			require.ErrorIs(t, tr.Start(background), supervisor.ErrStopped)
			require.ErrorIs(t, tr.admit(background), supervisor.ErrStopping)
			tr.checkCalls()
		})
	})
}

func (tr *trial) checkCalls() {
	t, calls := tr.t, tr.calls.read()
	require.Regexp(t, "^(r|ra|rab|rabc)?$", tr.order("prepare"), calls)
	for _, name := range []string{"start", "unlisten", "quiesce"} {
		require.Regexp(t, "^(a|ab|abc)?$", tr.order(name), calls)
	}
	if tr.order("start") != "" {
		require.Equal(t, "rabc", tr.order("prepare"))
	}
	entered := []rune(tr.order("prepare"))
	slices.Reverse(entered)
	require.True(t, strings.HasPrefix(string(entered), tr.order("stop")), calls)

	if tr.order("force") == "" {
		require.NotEmpty(t, entered, "nothing was released")
		require.Equal(t, string(entered), tr.order("stop"))
		return
	}
	for _, component := range []string{"a", "b", "c", "r"} {
		require.Equal(t, "force", tr.lastStep(component), calls)
	}
}
