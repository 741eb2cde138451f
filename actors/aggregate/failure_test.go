package aggregate_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestAWriteThatTimesOutIsStoredOnce(t *testing.T) {
	for name, f := range map[string]fault{"it never lands": lost, "it lands before the reload": unconfirmed, "it lands after the reload": late, "it lands after the answer": stray} {
		for _, request := range []string{"", "r"} {
			t.Run(fmt.Sprintf("%s, id %q", name, request), func(t *testing.T) {
				bubble(t, func(t *testing.T, db *database) {
					k := start(t, db, bank())
					ask(t, k, move{5, "d"})
					db.fail(f)
					want := account{0, map[string]int{"d": 1, "w": 1}}
					require.Equal(t, result{2, []moved{{-5, "w"}}, want}, ask(t, k, move{-5, "w"}, id(request)))
					db.landStrays()
					require.Len(t, db.records(), 2)
					require.Equal(t, want, read(t, k))
				})
			})
		}
	}
}

func TestAFailedAppendLeavesNoTraceInTheState(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		before := ask(t, k, move{5, "kept"}).State
		db.fail(refused)
		_, err := k.Ask(ctx, "a", move{1, "refused"})
		require.ErrorIs(t, err, resources.ErrNotWritten)
		require.ErrorIs(t, err, policy.ErrUnavailable)
		require.NotErrorIs(t, err, actors.ErrMaybeHandled)
		require.Equal(t, before, read(t, k))

		db.fail(lost, lost)
		require.ErrorIs(t, errOf(k.Ask(ctx, "a", move{1, "lost"})), actors.ErrMaybeHandled)
		require.Equal(t, before, read(t, k))
	})
}

func TestACommandInDoubtCanBeAskedAgain(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		ask(t, k, move{By: 1})
		db.fail(unconfirmed)
		db.readsFail.Store(true)
		require.ErrorIs(t, errOf(k.Ask(ctx, "a", move{By: 1}, id("r"))), actors.ErrMaybeHandled)
		require.ErrorIs(t, errOf(k.Read(ctx, "a")), policy.ErrUnavailable)
		db.readsFail.Store(false)
		require.Equal(t, 2, ask(t, k, move{By: 1}, id("r")).State.Balance)
	})
}

// afterFirstTime is a bank whose Decide changes its mind about the command noted "fickle".
func afterFirstTime(later error) behavior {
	var decided atomic.Bool
	b := bank()
	b.Decide = func(meta aggregate.Meta, a account, m move) ([]moved, error) {
		if m.Note == "fickle" && decided.Swap(true) {
			return nil, later
		}
		return bank().Decide(meta, a, m)
	}
	return b
}

func TestAWriteCannotLandAfterItsCommandWasRejected(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		errExpired := errors.New("the offer has expired")
		k := start(t, db, afterFirstTime(errExpired))
		db.fail(stray)
		require.ErrorIs(t, errOf(k.Ask(ctx, "a", move{5, "fickle"})), errExpired)
		db.landStrays()
		require.Zero(t, read(t, k))
	})
}

func TestEveryCommandOfAWriteInDoubtThatFailsIsToldOfTheDoubt(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, afterFirstTime(policy.Unavailable(errors.New("no rates"))))
		release := busy(t, db, k)
		failing, next := askLater(k, move{5, "fickle"}), askLater(k, move{By: -5})
		db.fail(stray)
		release()
		require.ErrorIs(t, (<-failing).err, actors.ErrMaybeHandled)
		require.ErrorIs(t, (<-next).err, actors.ErrMaybeHandled)
		db.landStrays()
		require.Len(t, db.records(), 3)
	})
}

func TestTellsKeepTheirOrderThroughAWriteInDoubt(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		release := busy(t, db, k)
		require.NoError(t, k.Tell(ctx, "a", move{-5, "too early"}))
		require.NoError(t, k.Tell(ctx, "a", move{By: 5}))
		db.fail(unconfirmed)
		release()
		require.Equal(t, 5, read(t, k).Balance)
	})
}

func TestAPanicFailsOneCommandAndLeavesNoTrace(t *testing.T) {
	for _, note := range []string{"panic in Decide", "panic in Evolve"} {
		t.Run(note, func(t *testing.T) {
			bubble(t, func(t *testing.T, db *database) {
				k := start(t, db, bank())
				release := busy(t, db, k)
				before, broken, after := askLater(k, move{1, "before"}), askLater(k, move{10, note}), askLater(k, move{1, "after"})
				release()
				require.NoError(t, (<-before).err)
				require.ErrorAs(t, (<-broken).err, new(*policy.PanicError))
				require.Equal(t, account{2, map[string]int{"first": 1, "before": 1, "after": 1}}, (<-after).State)
			})
		})
	}
}

func TestAFailingTellIsRetriedInPlaceAndThenDeadLettered(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		b, sink := bank(), make(letters, 1)
		b.Actors.DeadLetters = sink
		k := start(t, db, b)
		release := busy(t, db, k)
		require.NoError(t, k.Tell(ctx, "a", move{10, "panic in Evolve"}, id("r")))
		require.NoError(t, k.Tell(ctx, "a", move{1, "after"}))
		release()
		synctest.Wait()
		require.Len(t, db.records(), 1, "the later command waits")
		letter := <-sink
		require.Equal(t, "r", letter.ID)
		require.Equal(t, 5, letter.Attempts)
		require.Contains(t, string(letter.Payload), "panic in Evolve")
		require.Equal(t, account{1, map[string]int{"first": 1, "after": 1}}, read(t, k))
	})
}

func TestAnOutageUsesNoAttempt(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		b, sink := bank(), make(letters, 1)
		b.Actors.DeadLetters = sink
		k := start(t, db, b)
		db.fail(refused, refused, refused, lost, lost, refused, refused, refused, late, lost)
		require.Equal(t, actors.Acknowledged, <-deliver(t, k, move{By: 1}, actors.Origin{ID: "m", Key: "a"}))
		require.Empty(t, sink)
		require.Equal(t, 1, read(t, k).Balance)
	})
}

func TestAStaleProcessCatchesUpBeforeItAnswers(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k, other := start(t, db, bank()), start(t, db, bank())
		ask(t, k, move{By: 5})
		ask(t, other, move{By: -5})
		require.ErrorIs(t, errOf(k.Ask(ctx, "a", move{By: -5})), errShort, "a command is decided again")
		ask(t, other, move{By: 7})
		require.Equal(t, 1, ask(t, k, move{By: -6}).State.Balance, "and so is a rejection")
		ask(t, other, move{By: 2})
		require.Equal(t, account{3, map[string]int{"": 5}}, read(t, k))
	})
}

func TestOneKeysConflictFailsNoOtherInItsBatch(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		ask(t, k, move{By: 1})
		ask(t, start(t, db, bank()), move{By: 1})
		release := db.hold()
		require.NoError(t, k.Tell(ctx, "busy", move{}))
		synctest.Wait()
		require.NoError(t, k.Tell(ctx, "b", move{By: 7}))
		stale := askLater(k, move{By: 1})
		release()
		require.Equal(t, 3, (<-stale).State.Balance)
		require.EqualValues(t, 5, db.writes.Load(), "only the stale key was written again")
		b, err := k.Read(ctx, "b")
		require.NoError(t, err)
		require.Equal(t, 7, b.State.Balance)
	})
}
