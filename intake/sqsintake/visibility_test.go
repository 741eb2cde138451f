package sqsintake_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/sqsintake"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/internal/sqsfake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/shutdown"
)

var brief = sqsintake.Config{Visibility: 2 * time.Second, Wait: time.Second}

func TestMessagesStayHiddenWhileTheyWaitInAMailbox(t *testing.T) {
	for _, name := range []string{fifo, standard} {
		fakeclock.Test(t, func(t *testing.T) {
			r, bodies := newRig(t, name), []string{"A1", "A2", "A3", "A4", "A5"}
			r.put(bodies...)
			one, two := r.start(brief, taking(time.Second)), r.start(brief, taking(time.Second))
			r.awaitEmpty()
			r.stop(one)
			r.stop(two)
			require.Equal(t, bodies, r.attempts())
			require.Equal(t, bodies, r.received())
		})
	}
}

func TestMessagesStayHiddenWhileThereIsNoRoomForThem(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r, cfg := newRig(t, standard), brief
		cfg.Intake = intake.Config{MaxRecords: 25}
		backlog(r, 100, 1)
		r.start(cfg, taking(time.Second))
		time.Sleep(30 * time.Second)
		require.Less(t, len(r.received())-len(r.attempts()), 25+10, "the rest is left for other consumers")
		r.awaitEmpty()
		require.Len(t, r.received(), 100)
	})
}

func TestAMessageThatComesLateInALongPollHasItsFullVisibility(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, fifo)
		r.start(sqsintake.Config{Visibility: time.Second, Wait: 20 * time.Second}, taking(3*time.Second))
		time.Sleep(20 * time.Second)
		r.put("A1")
		r.awaitEmpty()
		require.Equal(t, []string{"A1"}, r.received())
	})
}

func TestAfterALapseTheQueuedMessagesAreDroppedAndComeAgainInOrder(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, fifo)
		newOutage(r).begin(3500*time.Millisecond, sqsfake.Change)
		r.put("A1", "A2", "A3")
		r.start(brief, taking(5*time.Second))
		r.awaitEmpty()
		require.Equal(t, []string{"A1", "A1", "A2", "A3"}, r.attempts())
	})
}

func TestAfterALapseNothingOfAnotherConsumersIsRunOrReleased(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, fifo)
		o := newOutage(r)
		o.begin(3500*time.Millisecond, sqsfake.Change)
		r.put("A1", "A2")
		full := brief
		full.Intake.MaxRecords = 2
		r.start(full, taking(5*time.Second))
		time.Sleep(time.Second)
		r.start(sqsintake.Config{}, taking(12*time.Second))
		r.awaitEmpty()
		require.Equal(t, []string{"A1", "A1", "A2"}, r.attempts())
		require.NotContains(t, slices.Concat(r.Batches(sqsfake.Change)...), "A1")
		require.Len(t, r.Batches(sqsfake.Change), 1, "only the second consumer extends A2")
	})
}

func TestOneRefusedExtensionDropsItsKeysQueuedMessagesAlone(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r, refused := newRig(t, fifo), false
		r.Entry = func(op sqsfake.Op, body string) string {
			if op != sqsfake.Change || body != "A2" || refused {
				return ""
			}
			refused = true
			return "InvalidParameterValue"
		}
		r.put("A1", "A2", "A3", "B1", "B2")
		r.start(brief, taking(5*time.Second))
		r.awaitEmpty()
		require.Equal(t, []string{"A1", "A2", "A3"}, slices.DeleteFunc(r.attempts(), func(body string) bool { return body[0] != 'A' }))
		require.Equal(t, []string{"A1", "A2", "A3", "B1", "B2", "A2", "A3"}, r.received())
	})
}

func TestADuplicateOfAHeldMessageRunsOnceAndIsDeleted(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, standard)
		r.put("A1", "A2")
		r.start(brief, taking(5*time.Second))
		time.Sleep(time.Second)
		r.Reveal()
		r.awaitEmpty()
		require.Equal(t, []string{"A1", "A2", "A1", "A2"}, r.received())
		require.Equal(t, []string{"A1", "A2"}, r.attempts())
	})
}

func TestASecondReceiptFromAFIFOQueueCountsAsALapse(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, fifo)
		r.put("A1", "A2")
		r.start(sqsintake.Config{}, taking(5*time.Second))
		time.Sleep(time.Second)
		r.Reveal()
		r.awaitEmpty()
		require.Equal(t, []string{"A1", "A1", "A2"}, r.attempts())
	})
}

func TestAMessageThatMeetsAnOpenPollAsTheStopBeginsIsNotLeftHidden(t *testing.T) {
	for offset := -20 * time.Millisecond; offset < 2*time.Second; offset += max(offset, 5*time.Millisecond) {
		fakeclock.Test(t, func(t *testing.T) {
			r := newRig(t, fifo)
			root := r.start(sqsintake.Config{}, taking(0))
			time.AfterFunc(100*time.Millisecond+offset, func() { r.put("A1") })
			time.Sleep(100 * time.Millisecond)
			began := time.Now()
			r.stop(root)
			require.Less(t, time.Since(began), 3*time.Second)
			require.Equal(t, []string{"A1"}, r.received(), "at %v", offset)
			if len(r.attempts()) == 0 {
				require.Equal(t, map[string]time.Duration{"A1": 0}, r.left(), "at %v", offset)
			} else {
				require.Empty(t, r.left(), "at %v", offset)
			}
		})
	}
}

func TestAStopWithEveryReceiverBusyLeavesNothingHidden(t *testing.T) {
	for _, room := range []int{35, 1024} {
		for after := 30 * time.Millisecond; after < 90*time.Millisecond; after += 13 * time.Millisecond {
			fakeclock.Test(t, func(t *testing.T) {
				r := newRig(t, standard)
				backlog(r, 400, 400)
				root := r.start(sqsintake.Config{Intake: intake.Config{MaxRecords: room}}, taking(20*time.Millisecond))
				time.Sleep(after)
				r.stop(root)
				left := r.left()
				require.Equal(t, 400, len(left)+len(r.attempts()))
				for body, hidden := range left {
					require.Zero(t, hidden, body)
				}
			})
		}
	}
}

func TestAStopReleasesWhatAPollTookWhileTheIntakeWasFull(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, standard)
		for i := range 40 {
			r.publish(producer.Message{Value: fmt.Appendf(nil, "%0100d", i)})
		}
		root := r.start(sqsintake.Config{Intake: intake.Config{MaxBytes: 1500}}, taking(time.Second))
		time.Sleep(100 * time.Millisecond)
		r.stop(root)
		require.Len(t, r.received(), 30)
		require.Len(t, r.attempts(), 15)
		require.Equal(t, make([]time.Duration, 25), slices.Collect(maps.Values(r.left())))
	})
}

func TestAMutePollHoldsAStopForThreeSecondsAtMost(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, fifo)
		r.Request = func(ctx context.Context, _ sqsfake.Op) error {
			<-ctx.Done()
			return ctx.Err()
		}
		root := r.start(sqsintake.Config{}, taking(0))
		time.Sleep(time.Second)
		began := time.Now()
		r.stop(root)
		require.Equal(t, 3*time.Second, time.Since(began))
	})
}

func TestAnInterruptedMessageFollowsTheConfiguredOutcome(t *testing.T) {
	for want, cfg := range map[time.Duration]sqsintake.Config{
		31 * time.Second: {},
		0:                {ReleaseInterrupted: true},
		5 * time.Second:  {ReleaseInterrupted: true, ReleaseDelay: 5 * time.Second},
	} {
		fakeclock.Test(t, func(t *testing.T) {
			r := newRig(t, fifo)
			r.put("A1", "A2")
			root := r.start(cfg, func(context.Context, string) error {
				time.Sleep(2 * time.Second)
				return nil
			})
			time.Sleep(time.Second)
			_, err := root.Force()
			require.ErrorIs(t, err, shutdown.ErrForced)
			left := r.left()
			require.InDelta(t, want, left["A1"], float64(50*time.Millisecond))
			require.Zero(t, left["A2"], "what never began is released")
			time.Sleep(2 * time.Second)
			require.Len(t, r.left(), 2, "a late result deletes nothing")
		})
	}
}
