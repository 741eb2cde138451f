package localfirst

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/intaketest"
	"github.com/lull-go/lull/intake/internal/fakebroker"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestConformance(t *testing.T) {
	intaketest.Run(t, intaketest.Harness{Durable: true, Keyless: true, Traffic: 300, Around: fakeclock.Test, NewTopic: func(testing.TB) intaketest.Topic {
		queue := new(fakebroker.Queue)
		var latest atomic.Pointer[Bus]
		return intaketest.Topic{
			Attach: func(root *supervisor.Root, route intake.Route, demand intake.Config) {
				latest.Store((&member{Queue: queue, lag: 100 * time.Microsecond}).attach(root, route, Config{}, demand))
			},
			Publish: func(ctx context.Context, messages []producer.Message) error {
				for i, m := range messages {
					if bus := latest.Load(); bus == nil || bus.root.Phase() != shutdown.Running {
						return queue.Publish(ctx, messages[i:])
					} else if err := bus.Publish(ctx, m); errors.Is(err, resources.ErrNotWritten) {
						return queue.Publish(ctx, messages[i:])
					}
				}
				return nil
			},
		}
	}})
}

func TestAMessageIsHandledAtOnceAndItsCopyOnlyAcknowledged(t *testing.T) {
	warm(t, Config{}, func(t *testing.T, r *rig) {
		r.publish("a1", "a2")
		require.Equal(t, []string{"a1*", "a2*"}, r.after(0))
		require.Len(t, r.Left(), 2)
		require.Empty(t, r.after(3*lag))
		require.Empty(t, r.Left())
		require.Empty(t, r.bus.messages)
	})
}

func TestACopyIsNotAcknowledgedBeforeItsHandlerEndsAndIsHandledAfterACrash(t *testing.T) {
	warm(t, Config{}, func(t *testing.T, r *rig) {
		r.handle = taking(time.Hour)
		r.publish("a1")
		require.Empty(t, r.after(3*lag))
		report, _ := r.root.Force()
		require.Zero(t, report.Lost)
		require.Equal(t, []string{"a1"}, r.successor().after(2*lag))
	})
}

func TestNoMessageOvertakesOneOnTheBrokersPath(t *testing.T) {
	warm(t, Config{}, func(t *testing.T, r *rig) {
		r.publish("b0")
		r.publish("b1")
		require.Equal(t, []string{"b0"}, r.after(lag))
		r.publish("b2")
		require.Equal(t, []string{"b1", "b2"}, r.after(3*lag))
		r.publish("b3")
		require.Equal(t, []string{"b3*"}, r.after(0))
	})
}

func TestACopyThatBeatsTheAnswerToItsWriteIsHandledOnce(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := start(t, &member{Queue: new(fakebroker.Queue), answer: time.Second}, Config{})
		r.publish("a0", "a1", "a2")
		require.Equal(t, []string{"a0", "a1", "a2"}, r.after(time.Minute))
		require.Empty(t, r.bus.messages)
	})
}

func TestOrderHoldsWhenOwnershipMovesAwayAndBack(t *testing.T) {
	warm(t, Config{}, func(t *testing.T, r *rig) {
		r.handle = taking(lag / 4)
		r.publish("a1", "a2")
		r.moveAway()
		require.Len(t, r.bus.intake.Parts(), 1, "the term must wait for the running handler")
		r.publish("a3")
		require.Equal(t, []string{"a1*"}, r.after(lag))
		r.elsewhere.Store(false)
		r.publish("a4")
		require.Equal(t, []string{"a2", "a3", "a4"}, r.after(5*lag))
		require.Empty(t, r.Left())
	})
}

func TestAChainFinishesDuringAStopAndNothingIsRepeated(t *testing.T) {
	warm(t, Config{}, func(t *testing.T, r *rig) {
		r.handle = func(ctx context.Context, value string) error {
			if time.Sleep(5 * time.Second); value[1] == '4' {
				return nil
			}
			return r.bus.Publish(ctx, messageOf("a"+string(value[1]+1)))
		}
		r.publish("a1", "b4")
		report, err := r.root.Stop(t.Context())
		require.NoError(t, err)
		require.True(t, report.LastCall, "the chain must outlast the last call")
		require.Equal(t, []string{"a1*", "a2*", "a3*", "a4*"}, r.after(0))
		require.Equal(t, []string{"b4"}, r.successor().after(2*lag))
	})
}

func TestAMessagePublishedAfterAdmissionClosesIsLeftToTheSuccessor(t *testing.T) {
	warm(t, Config{}, func(t *testing.T, r *rig) {
		r.handle = func(ctx context.Context, _ string) error {
			r.root.Fail(context.Canceled)
			return r.bus.Publish(ctx, messageOf("a2"))
		}
		r.publish("a1")
		_, err := r.root.Stop(t.Context())
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, []string{"a1*"}, r.after(0))
		require.Contains(t, r.successor().after(2*lag), "a2")
	})
}

func TestAStopWhoseCopiesDoNotComeBackSaysSo(t *testing.T) {
	warm(t, Config{CopyTimeout: lag / 2}, func(t *testing.T, r *rig) {
		r.publish("a1")
		report, err := r.root.Stop(t.Context())
		require.ErrorContains(t, err, "will be delivered again")
		require.Equal(t, shutdown.Failed, report.Outcome)
		require.Less(t, report.Duration, lag)
	})
}

func TestMemoryIsBoundedWhenCopiesNeverComeBack(t *testing.T) {
	const most = 8
	warm(t, Config{MaxPending: most}, func(t *testing.T, r *rig) {
		for round := range 5 {
			for i := range 5 * most {
				r.publish("a1")
				require.NoError(t, r.bus.Publish(t.Context(), producer.Message{Key: fmt.Sprint(round, i)}))
				require.LessOrEqual(t, max(len(r.bus.messages), len(r.bus.keys), len(r.bus.orphans)), most)
			}
			r.moveAway()
			r.Remove(func(intake.Record) bool { return true }) // the other owner has them
			r.elsewhere.Store(false)
			r.publish("a0")
			r.after(3 * lag)
		}
		_, err := r.root.Stop(t.Context())
		require.NoError(t, err)
	})
}

func TestPastItsBoundsTheBusUsesTheBrokerAndKeepsOrder(t *testing.T) {
	for _, cfg := range []Config{{MaxPending: 2}, {MaxBytes: 100}} {
		warm(t, cfg, func(t *testing.T, r *rig) {
			r.handle = taking(time.Millisecond)
			r.publish("a1", "a2", "a3", "a4", "a5")
			handled := strings.Join(r.after(5*lag), "")
			require.Equal(t, "a1a2a3a4a5", strings.ReplaceAll(handled, "*", ""))
			require.Contains(t, handled, "a3a4a5")
		})
	}
}

func TestMistakesComeBackFromStart(t *testing.T) {
	root := supervisor.New(supervisor.Config{})
	New(root, "test", intake.Route{}, Config{})
	err := root.Start(t.Context())
	require.ErrorContains(t, err, "Config.Producer")
	require.ErrorContains(t, err, "Config.Intake")
}
