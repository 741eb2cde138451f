package actors_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestSendsOutsideTheRuntimesLifeAreRefused(t *testing.T) {
	bubble(t, func(r *rig) {
		k := r.add("test", actors.Config{}, func(context.Context, int) error { return nil })
		assert.ErrorIs(r, k.Tell(background, "a", 0), supervisor.ErrNotStarted)
		r.start()
		r.stop()
		assert.ErrorIs(r, k.Tell(background, "a", 0), supervisor.ErrStopping)
		err := asking(background, k, "a", 0)()
		assert.ErrorIs(r, err, supervisor.ErrStopping)
		assert.ErrorIs(r, err, actors.ErrNotHandled)
	})
}

func TestMailSentWhilePreparingWaitsForTheStart(t *testing.T) {
	bubble(t, func(r *rig) {
		var seen journal[int]
		k := r.add("test", actors.Config{}, func(_ context.Context, n int) error { seen.add(n); return nil })
		r.root.Add(supervisor.Component{Name: "early", Prepare: func(ctx context.Context) error {
			err := k.Tell(ctx, "a", 1)
			time.Sleep(time.Second)
			assert.Empty(r, seen.all())
			return err
		}})
		r.start()
		r.stop()
		assert.Equal(r, []int{1}, seen.all())
	})
}

func TestAChainRunsToItsEndThroughTheLastCallWhileNewOnesAreRefused(t *testing.T) {
	bubble(t, func(r *rig) {
		var kinds [2]*kind
		for i := range kinds {
			kinds[i] = r.add(strconv.Itoa(i), actors.Config{}, func(ctx context.Context, hops int) error {
				if time.Sleep(time.Second); hops == 1 {
					return ctx.Err()
				}
				return kinds[1-i].Tell(ctx, "a", hops-1)
			})
		}
		r.start()
		r.tell(kinds[0], "a", 20)
		stopped := begin(func() error { _, err := r.root.Stop(background); return err })
		pass(12 * time.Second)
		r.tell(kinds[0], "b", 1)
		pass(time.Second)
		assert.ErrorIs(r, kinds[0].Tell(background, "b", 1), supervisor.ErrStopping)
		require.NoError(r, <-stopped)
		assert.Equal(r, [3]int{21, 0, 0}, counts(r.stop()))
	})
}

func TestAStopWaitsForTheRetriesOfAMessageThatFailsDuringIt(t *testing.T) {
	bubble(t, func(r *rig) {
		attempts := 0
		k := r.run(actors.Config{}, func(context.Context, int) error {
			time.Sleep(time.Second)
			if attempts++; attempts < 4 {
				return errBroken
			}
			return nil
		})
		r.tell(k, "a", 0)
		assert.Equal(r, [3]int{1, 0, 0}, counts(r.stop()))
	})
}

func TestAnOutageThatBeginsDuringAStopDoesNotHoldIt(t *testing.T) {
	bubble(t, func(r *rig) {
		k := r.run(actors.Config{}, func(context.Context, int) error { time.Sleep(time.Second); return policy.ErrUnavailable })
		r.deliver(k, "a", &parcel{})
		report := r.stop()
		assert.Equal(r, [3]int{0, 1, 0}, counts(report))
		assert.Less(r, report.Duration, 3*time.Second)
	})
}

func TestAStopGivesAFailingKeyOneUncountedAttemptThenHandsItsMailBack(t *testing.T) {
	bubble(t, func(r *rig) {
		var mended atomic.Bool
		release := make(chan struct{})
		cfg := actors.Config{DeadLetters: &r.letters, Policy: policy.Policy{Attempts: 2}}
		k := r.run(cfg, func(ctx context.Context, _ int) error {
			if key := actors.Key(ctx); key == "busy" || key == "mends" && mended.Load() {
				return await(ctx, release)
			}
			return errBroken
		})
		head, next := r.deliver(k, "fails", &parcel{}), r.deliver(k, "fails", &parcel{})
		asked := begin(asking(background, k, "fails", 0))
		r.tell(k, "mends", 0)
		r.tell(k, "busy", 0)
		synctest.Wait()
		mended.Store(true)

		stopped := begin(func() error { _, err := r.root.Stop(background); return err })
		assert.Equal(r, []string{"open", "defer", "open", "defer", "back"}, head.steps.all())
		assert.Equal(r, []string{"back"}, next.steps.all())
		assert.ErrorIs(r, <-asked, actors.ErrNotHandled)
		assert.ErrorIs(r, k.Tell(background, "fails", 0), supervisor.ErrStopping)
		close(release)
		require.NoError(r, <-stopped)
		report := r.stop()
		assert.Equal(r, [3]int{2, 3, 0}, counts(report))
		assert.Equal(r, []string{"test/fails"}, unfinishedKeys(report))
		assert.Equal(r, 100*time.Millisecond, report.Duration)
		assert.Empty(r, r.letters.all())
	})
}

func TestAfterAFatalFailureARecordThatIsRefusedASendIsHandedBack(t *testing.T) {
	bubble(t, func(r *rig) {
		var k *kind
		everything := policy.Rule{When: func(error) bool { return true }, Then: policy.DeadLetter}
		cfg := actors.Config{DeadLetters: &r.letters, Policy: policy.Policy{Rules: []policy.Rule{everything}}}
		k = r.run(cfg, func(ctx context.Context, n int) error {
			if time.Sleep(time.Second); n == 0 {
				return nil
			}
			return k.Tell(ctx, "next", 0)
		})
		drained, refused := r.deliver(k, "a", &parcel{}), r.deliver(k, "b", &parcel{n: 1})
		r.root.Fail(errBroken)
		report, err := r.root.Stop(background)
		require.ErrorIs(r, err, errBroken)
		assert.Equal(r, []string{"open", "ack"}, drained.steps.all())
		assert.Equal(r, []string{"open", "defer", "back"}, refused.steps.all())
		assert.Equal(r, [3]int{1, 1, 0}, counts(report))
		assert.Empty(r, r.letters.all())
	})
}

func TestForceDiscardsMailAnswersCallersAndCountsItAll(t *testing.T) {
	bubble(t, func(r *rig) {
		var seen journal[int]
		cfg := actors.Config{KeyCapacity: 5, DeadLetters: &r.letters, Policy: policy.Policy{Attempts: 1}}
		k := r.run(cfg, func(ctx context.Context, n int) error {
			seen.add(n)
			return await(ctx, nil)
		})
		running := r.deliver(k, "a", &parcel{})
		started := begin(asking(background, k, "b", 0))
		volatile := r.deliver(k, "a", &parcel{n: 1, volatile: true})
		queued := begin(asking(background, k, "a", 1))
		r.tell(k, "a", 1, 1, 1, 1)
		outside := begin(func() error { return k.Tell(background, "a", 1) })

		report, err := r.root.Force()
		assert.ErrorIs(r, err, shutdown.ErrLost)
		assert.Equal(r, [3]int{0, 3, 5}, counts(report))
		assert.ElementsMatch(r, []string{"test/a", "test/b"}, unfinishedKeys(report))
		assert.ErrorIs(r, <-started, actors.ErrMaybeHandled)
		assert.ErrorIs(r, <-queued, actors.ErrNotHandled)
		assert.ErrorIs(r, <-outside, supervisor.ErrStopping)
		assert.Zero(r, report.Duration)
		pass(time.Minute)
		assert.Equal(r, []int{0, 0}, seen.all())
		assert.Equal(r, []string{"open", "back"}, running.steps.all())
		assert.Equal(r, []string{"back"}, volatile.steps.all())
		assert.Empty(r, r.letters.all())
	})
}

func TestTheDeadlineCutsABacklogShortAndCountsWhatWasDone(t *testing.T) {
	bubble(t, func(r *rig) {
		var started atomic.Int32
		k := r.run(actors.Config{}, func(context.Context, int) error {
			started.Add(1)
			time.Sleep(2 * time.Second) // deaf to the force
			return nil
		})
		r.tell(k, "a", upTo(30)...)
		report, err := r.root.Stop(background)
		require.ErrorIs(r, err, shutdown.ErrTimeout)
		assert.Equal(r, 25*time.Second, report.Duration)
		assert.Equal(r, [3]int{12, 0, 18}, counts(report))
		pass(time.Minute)
		assert.EqualValues(r, 13, started.Load())
	})
}

func TestForceCountsUnsavedStateAsLostAndCallsNoHook(t *testing.T) {
	bubble(t, func(r *rig) {
		h := &hooks{}
		r.tell(h.run(r, actors.Config{}), "a", 0)
		synctest.Wait()
		report, _ := r.root.Force()
		assert.Equal(r, [3]int{0, 0, 1}, counts(report))
		assert.Equal(r, []string{"+a"}, h.steps.all())
	})
}

func TestAHungPassivationIsALossAtTheDeadline(t *testing.T) {
	bubble(t, func(r *rig) {
		h := &hooks{passivate: func(ctx context.Context) error { return await(ctx, nil) }}
		r.tell(h.run(r, actors.Config{}), "a", 0)
		synctest.Wait()
		report, err := r.root.Stop(background)
		assert.ErrorIs(r, err, shutdown.ErrLost)
		assert.Equal(r, [3]int{0, 0, 1}, counts(report))
		assert.Equal(r, []string{"test/a"}, unfinishedKeys(report))
	})
}

func TestRetriesAfterTheLastCallCannotTurnAStopIntoAForce(t *testing.T) {
	bubble(t, func(r *rig) {
		k := r.run(actors.Config{}, func(_ context.Context, seconds int) error {
			if time.Sleep(time.Duration(seconds) * time.Second); seconds > 0 {
				return nil
			}
			return errBroken
		})
		r.tell(k, "a", 20)
		r.deliver(k, "a", &parcel{})
		assert.Equal(r, [3]int{1, 1, 0}, counts(r.stop()))
	})
}
