package subscription_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/actors/internal/subscription"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type handler = actors.Func[subscription.Item, struct{}]

// follower is a process with a subscription, and the entries that it has handled.
type follower struct {
	*rig.Process
	*subscription.Subscription
	seen rig.Journal[subscription.Item]
}

func follow(t *testing.T, db *memstore.Database, before func(subscription.Item) error) *follower {
	t.Helper()
	f := &follower{Process: rig.New(t, db)}
	f.Link.Latency = time.Millisecond
	f.Subscription = subscription.New(f.Root, subscription.Config{Name: "test", Store: f.Store, Key: subscription.StreamKey}, func(string) handler {
		return func(_ context.Context, item subscription.Item) (none struct{}, err error) {
			if before != nil {
				err = subscription.Failure(before(item))
			}
			if err == nil {
				f.seen.Add(item)
			}
			return none, err
		}
	})
	f.Start()
	return f
}

func (f *follower) seqs(key string) (seqs []int64) {
	for _, item := range f.seen.All() {
		if item.Stream.Key == key {
			seqs = append(seqs, item.Seq)
		}
	}
	return seqs
}

func taking(d time.Duration) func(subscription.Item) error {
	return func(subscription.Item) error { time.Sleep(d); return nil }
}

func TestCrashesSkipNothingAndKeepEachKeysOrder(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		writer := rig.New(t, db).Start()
		for i := range 300 {
			writer.Add(fmt.Sprint(i%3), 1)
		}
		reached := map[string]int64{}
		var crashes int
		for ; reached["0"]+reached["1"]+reached["2"] < 300; crashes++ {
			require.Less(t, crashes, 30, "it makes no progress")
			f := follow(t, db, func(item subscription.Item) error { // the keys drift apart
				time.Sleep(time.Duration(1+item.Stream.Key[0]-'0') * 3 * time.Millisecond)
				return nil
			})
			time.Sleep(200 * time.Millisecond)
			f.Crash()
			time.Sleep(subscription.Term)
			for _, item := range f.seen.All() {
				require.LessOrEqual(t, item.Seq, reached[item.Stream.Key]+1)
				reached[item.Stream.Key] = max(reached[item.Stream.Key], item.Seq)
			}
			require.True(t, slices.IsSorted(f.seqs("2")))
		}
		require.Greater(t, crashes, 2)
	})
}

func TestAFailingEntryParksItsKeyAndIsNeverPassedOver(t *testing.T) {
	for name, fail := range rig.Failures() {
		t.Run(name, func(t *testing.T) {
			rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
				var mended atomic.Bool
				picky := func(item subscription.Item) error {
					if item.Stream.Key == "a" && item.Seq == 2 && !mended.Load() {
						return fail()
					}
					return nil
				}
				f := follow(t, db, picky)
				for _, key := range []string{"a", "a", "a", "b"} {
					f.Add(key, 1)
				}
				time.Sleep(time.Minute)
				require.Equal(t, []int64{1}, f.seqs("a"))
				require.Equal(t, []int64{1}, f.seqs("b"))
				report := f.Stop(time.Second)
				require.Equal(t, "test/account/a", report.Unfinished[0].Name)

				f = follow(t, db, picky)
				time.Sleep(time.Minute)
				mended.Store(true)
				require.NoError(t, f.Wait(t.Context()))
				require.Equal(t, []int64{2, 3}, f.seqs("a"))
			})
		})
	}
}

func TestOneProcessRunsItAndACleanStopHandsOverAtOnce(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		first, second := follow(t, db, nil), follow(t, db, nil)
		time.Sleep(3 * subscription.Term)
		second.Add("a", 1)
		require.NoError(t, second.Wait(t.Context()))
		require.Equal(t, []int64{1}, first.seqs("a"))
		first.Stop(time.Second)

		second.Add("a", 1)
		time.Sleep(3 * subscription.Poll)
		require.Equal(t, []int64{2}, second.seqs("a"))
	})
}

func TestARunnerThatIsCutOffStopsBeforeAnotherTakesOverWithinTheTerm(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		var began rig.Journal[string]
		slowly := func(who string) func(subscription.Item) error {
			return func(subscription.Item) error { began.Add(who); time.Sleep(70 * time.Millisecond); return nil }
		}
		first, second := follow(t, db, slowly("first")), follow(t, db, slowly("second"))
		for range 200 {
			first.Add("a", 1)
		}
		time.Sleep(time.Second)
		first.Link.Down.Store(true)
		time.Sleep(subscription.Term + 3*subscription.Poll)
		require.True(t, second.Leading())
		require.False(t, first.Leading())

		first.Link.Down.Store(false)
		require.NoError(t, first.Wait(t.Context()))
		require.Equal(t, []string{"first", "second"}, slices.Compact(began.All()))
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(append(first.seqs("a"), second.seqs("a")...)))), 200)
	})
}

func TestARenewalThatSucceedsAfterAnotherRunnerHasComeAndGoneRevivesNoTerm(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		first := follow(t, db, nil)
		first.Link.HeldBack.Store(true) // so that only the renewal can notice the lapse
		first.Link.Stall.Store(int64(subscription.Term - subscription.Poll))
		time.Sleep(subscription.Term + subscription.Poll)

		second := follow(t, db, nil)
		second.Add("a", 1)
		second.Stop(5 * subscription.Poll)
		require.Equal(t, []int64{1}, second.seqs("a"))

		time.Sleep(subscription.Term)
		first.Link.HeldBack.Store(false)
		first.Add("a", 1)
		require.NoError(t, first.Wait(t.Context()))
		require.Equal(t, []int64{2}, first.seqs("a"))
	})
}

func TestLagIsTheAgeOfTheOldestUnhandledEntryInEveryProcess(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		runner, other := follow(t, db, taking(8*time.Second)), follow(t, db, nil)
		runner.Add("a", 1)
		for _, want := range []time.Duration{5 * time.Second, 0} {
			time.Sleep(5 * time.Second)
			for _, f := range []*follower{runner, other} {
				lag, err := f.Lag(t.Context())
				require.NoError(t, err)
				require.Equal(t, want, lag.Round(time.Second))
			}
		}
	})
}

func TestWaitEndsWithItsContext(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		f := follow(t, db, taking(5*time.Second))
		f.Add("a", 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, f.Wait(ctx), context.DeadlineExceeded)
	})
}

func TestAStopWaitsForAnAppendThatTheLogHoldsBack(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		f := follow(t, db, nil)
		time.Sleep(time.Second)
		f.Link.HeldBack.Store(true)
		f.Add("a", 1)
		time.AfterFunc(time.Second, func() { f.Link.HeldBack.Store(false) })
		f.Stop(2 * time.Second)
		require.Equal(t, []int64{1}, f.seqs("a"))
	})
}

func TestAStopSuspendsABacklogAndThoseWhoWaitForIt(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		writer := rig.New(t, db).Start()
		for range 500 {
			writer.Add("a", 1)
		}
		time.Sleep(time.Minute)
		f := follow(t, db, taking(100*time.Millisecond))
		waited := make(chan error, 1)
		go func() { waited <- f.Wait(t.Context()) }()
		time.Sleep(time.Second)
		f.Stop(time.Second)
		require.ErrorIs(t, <-waited, supervisor.ErrStopping)

		next := follow(t, db, nil)
		require.NoError(t, next.Wait(t.Context()))
		require.Len(t, next.seqs("a"), 500-len(f.seqs("a")))
	})
}

func TestAStopIsPromptWhileAnotherProcessKeepsAppending(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		f := follow(t, db, nil)
		defer rig.New(t, db).Start().Flood("theirs")()
		time.Sleep(50 * time.Millisecond)
		f.Add("ours", 1)
		f.Stop(300 * time.Millisecond)
		require.Equal(t, []int64{1}, f.seqs("ours"))
	})
}

func TestAnOutageHoldsNoStop(t *testing.T) {
	for _, began := range []time.Duration{0, time.Second, time.Minute} {
		rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
			f := follow(t, db, nil)
			f.Add("a", 1)
			time.Sleep(time.Second)
			f.Link.Down.Store(true)
			time.Sleep(began)
			f.Stop(300 * time.Millisecond)
		})
	}
}

func TestAStopThatCannotSaveItsCheckpointSaysSo(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		f := follow(t, db, taking(time.Second))
		f.Add("a", 1)
		time.Sleep(subscription.Poll)
		f.Link.Down.Store(true)
		report, err := f.Root.Stop(t.Context())
		require.ErrorContains(t, err, "will deliver finished records again")
		require.Zero(t, report.Lost)
	})
}

func TestWorkResumesAfterAnOutage(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		f := follow(t, db, nil)
		f.Link.Down.Store(true)
		rig.New(t, db).Start().Add("a", 1)
		time.Sleep(time.Minute)
		f.Link.Down.Store(false)
		require.NoError(t, f.Wait(t.Context()))
		require.Equal(t, []int64{1}, f.seqs("a"))
	})
}
