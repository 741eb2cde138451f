package aggregate_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestARepeatGetsTheFirstOutcomeWhateverCameAfter(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		b := bank()
		b.SnapshotEvery = 2
		k := start(t, db, b)
		ask(t, k, move{By: 5})
		first := ask(t, k, move{-5, "w"}, id("r"))
		require.Equal(t, first, ask(t, k, move{-5, "w"}, id("r")), "when it would now be rejected")
		for range 5 {
			ask(t, k, move{By: 9})
		}
		require.Equal(t, first, ask(t, k, move{-5, "w"}, id("r")), "when it would succeed again")
		require.Equal(t, first, ask(t, start(t, db, b), move{-5, "w"}, id("r")), "after a restart")
		require.Equal(t, account{45, map[string]int{"": 6, "w": 1}}, read(t, k))
	})
}

func TestRepeatsInOneBatchTakeEffectOnce(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		ask(t, k, move{By: 1}, id("1"))
		ask(t, k, move{By: 1}, id("2"))
		release := busy(t, db, k)
		var answers []<-chan answer
		for _, request := range []string{"2", "new", "1", "2", "new", "newer", "new"} {
			answers = append(answers, askLater(k, move{By: 1}, id(request)))
		}
		release()
		for i, want := range []int{2, 3, 1, 2, 3, 4, 3} {
			a := <-answers[i]
			require.NoError(t, a.err)
			require.Equal(t, want, a.State.Balance, "command %d", i)
		}
		require.Equal(t, 4, read(t, k).Balance)
	})
}

func TestARejectionIsRepeatedAndAdvancesNoVersion(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		_, first := k.Ask(ctx, "a", move{By: -1}, id("r"))
		require.EqualValues(t, 1, ask(t, k, move{By: 9}).Version)
		for _, k := range []*accounts{k, start(t, db, bank())} {
			r, err := k.Ask(ctx, "a", move{By: -1}, id("r"))
			require.EqualError(t, err, first.Error())
			require.ErrorIs(t, err, errShort)
			require.ErrorIs(t, err, actors.ErrRejected)
			require.NotErrorIs(t, err, aggregate.ErrVersion)
			require.Zero(t, r)
		}
	})
}

func TestAStoredRejectionIsNeverTakenForAFailure(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		errTaken, b := errors.New(policy.ErrUnavailable.Error()), bank()
		b.Decide = func(aggregate.Meta, account, move) ([]moved, error) { return nil, errors.Join(errShort, errTaken) }
		k := start(t, db, b)
		for range 2 {
			_, err := k.Ask(ctx, "a", move{}, id("r"))
			require.ErrorIs(t, err, errTaken)
			require.NotErrorIs(t, err, policy.ErrUnavailable)
		}
	})
}

func TestAnIDIsRefusedOnOtherContent(t *testing.T) {
	type (
		deposit  struct{ Amount int }
		withdraw struct{ Amount int }
		wrapped  struct{ Inner any }
		private  struct{ amount int }
	)
	for name, pair := range map[string][2]any{
		"value": {deposit{1}, deposit{2}}, "type": {deposit{1}, withdraw{1}}, "bytes": {"\xff", "\xfe"},
		"inner type": {wrapped{deposit{1}}, wrapped{withdraw{1}}}, "unexported": {private{1}, private{2}}, "nil": {nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, db *database) {
				k := start(t, db, aggregate.Behavior[account, any, moved]{
					Decide: func(aggregate.Meta, account, any) ([]moved, error) { return []moved{{By: 1}}, nil },
					Evolve: bank().Evolve, Events: []moved{{}},
				})
				first := ask(t, k, pair[0], id("r"))
				require.ErrorIs(t, errOf(k.Ask(ctx, "a", pair[1], id("r"))), aggregate.ErrIDReused)
				require.Equal(t, first, ask(t, k, pair[0], id("r")))
				require.NoError(t, errOf(k.Ask(ctx, "another key", pair[1], id("r"))))
				require.Equal(t, 1, read(t, k).Balance)
			})
		})
	}
}

func TestARepeatIsKnownToAReleaseWhoseCommandHasGrown(t *testing.T) {
	type grown struct {
		Currency string
		By       int
	}
	bubble(t, func(t *testing.T, db *database) {
		first := ask(t, start(t, db, bank()), move{By: 5}, id("r"))
		next := start(t, db, aggregate.Behavior[account, grown, moved]{
			Decide: func(aggregate.Meta, account, grown) ([]moved, error) { panic("a repeat needs no working Decide") },
			Evolve: bank().Evolve, Events: []moved{{}},
		})
		require.Equal(t, first, ask(t, next, grown{By: 5}, id("r")))
	})
}
