package intake_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/policy"
)

var errDown = errors.New("connection refused")

func TestATermEndsWithItsRunningRecordFinishedAndTheRestHandedBack(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.handle = slow("a0", time.Second)
		r.start()
		r.publish("a0", "a1", "a2")
		r.reassign()
		require.Empty(t, r.see(&r.back), "the term must wait for the running record")
		pass(time.Second)
		require.ElementsMatch(t, []string{"a1", "a2"}, r.see(&r.back))
		require.Equal(t, []string{"a0", "a1", "a2"}, r.see(&r.handled))
		require.Empty(t, r.Left())
	})
}

func TestALateResultAcknowledgesNothingAndTheRedeliveryWaitsForIt(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.handle = slow("a0", time.Minute)
		r.start()
		r.publish("a0", "a1")
		r.reassign()
		pass(time.Minute + time.Second)
		require.Equal(t, []string{"a0"}, r.see(&r.interrupted))
		require.Equal(t, []string{"a1"}, r.see(&r.back))
		require.Equal(t, []string{"a0"}, r.see(&r.handled))
		require.Len(t, r.Left(), 2)
		pass(time.Minute)
		require.Equal(t, []string{"a0", "a0", "a1"}, r.see(&r.handled))
		require.Empty(t, r.Left())
	})
}

func TestAParkedKeyDoesNotHoldTheEndOfATerm(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.handle = on("a0", during(time.Minute, policy.ErrUnknownType))
		r.start()
		r.publish("a0", "a1")
		r.reassign()
		require.ElementsMatch(t, []string{"a0", "a1"}, r.see(&r.back))
		pass(2 * time.Minute)
		require.Equal(t, []string{"a0", "a1"}, r.see(&r.handled))
	})
}

func TestAReaderCanEndItsTerm(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		var refused atomic.Bool
		r.settleFault = func(*intake.Batch) error {
			if refused.Swap(true) {
				return nil
			}
			return fmt.Errorf("fenced: %w", intake.ErrTermOver)
		}
		r.start()
		r.publish("a0")
		require.Equal(t, []string{"a0", "a0"}, r.see(&r.handled))
		require.Equal(t, 1, r.logged("acknowledgements were lost"))
		require.Equal(t, shutdown.Clean, r.stop().Outcome)
	})
}

func TestARecordWithNoKeyDoesNotWaitForOneOfAnEarlierTerm(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.handle = slow("-0", time.Hour)
		r.start()
		r.publish("-0")
		r.Remove(func(intake.Record) bool { return true }) // another process has handled it
		r.reassign()
		pass(time.Minute)
		r.publish("-1")
		require.Equal(t, []string{"-1"}, r.see(&r.handled))
	})
}

func TestARecordWithNoKeyIsNotRefusedForAnothersFailure(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.traits.Durable = false
		r.handle = on("-0", func() error { return policy.ErrUnavailable })
		r.start()
		r.publish("-0")
		go func() { _, _ = r.root.Stop(context.Background()) }()
		pass(50 * time.Millisecond)
		r.publish("-1")
		report, err := r.root.Stop(context.Background())
		require.ErrorIs(t, err, shutdown.ErrLost)
		require.Equal(t, 1, report.Lost)
		require.Equal(t, []string{"-1"}, r.see(&r.handled))
	})
}

func TestWhatIsHeldStaysWithinDemandWhateverTheBacklog(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.cfg.MaxRecords, r.handle = 10, slow("a0", time.Hour)
		r.start()
		var backlog []string
		for i := range 500 {
			backlog = append(backlog, fmt.Sprint("a", i))
		}
		r.publish(backlog...)
		part := r.intake.Parts()[0]
		require.Equal(t, intake.Part{Name: "part", Held: 10, Room: intake.Room{Bytes: 64<<20 - 30}, Lag: -1}, part)
		pass(time.Hour)
		require.Equal(t, backlog, r.see(&r.handled))
		require.Equal(t, intake.Room{Records: 10, Bytes: 64 << 20}, r.intake.Parts()[0].Room)
	})
}

func TestARecordLargerThanTheDemandIsStillHandled(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.cfg.MaxBytes = 1
		r.start()
		r.publish("a0", "b0")
		require.Equal(t, []string{"a0", "b0"}, r.see(&r.handled))
	})
}

func TestAcknowledgementsLingerUntilAQuarterOfTheDemandWaits(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.traits.Linger, r.cfg.MaxRecords = time.Second, 12
		r.start()
		r.publish("a0", "a1")
		require.Len(t, r.Left(), 2)
		pass(time.Second)
		require.Empty(t, r.Left())
		r.publish("a2", "a3", "a4")
		require.Empty(t, r.Left())
		r.publish("a5")
		require.Less(t, r.stop().Duration, time.Second)
		require.Empty(t, r.Left())
		require.Equal(t, 3, r.settles)
	})
}
