package aggregate_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestAWarmCommandCostsOneWriteAndNoRead(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		ask(t, k, move{By: 1})
		reads := db.reads.Load()
		require.Equal(t, result{2, []moved{{2, "n"}}, account{3, map[string]int{"": 1, "n": 1}}}, ask(t, k, move{2, "n"}, id("r")))
		require.EqualValues(t, 2, db.writes.Load())
		require.Equal(t, reads, db.reads.Load())
	})
}

func TestDecideSeesTheRequestAndTheStoreKeepsIt(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		const trace = "00-0102030405060708090a0b0c0d0e0f10-0102030405060708-01"
		var seen aggregate.Meta
		b := bank()
		b.Decide = func(m aggregate.Meta, _ account, _ move) ([]moved, error) {
			seen = m
			return []moved{{By: 1}, {By: 2}}, nil
		}
		k := start(t, db, b)
		ask(t, k, move{})
		require.Equal(t, [2]string{seen.ID, seen.ID}, [2]string{seen.Correlation, seen.Causation})

		request := aggregate.Request{ID: "r", Correlation: "flow", Causation: "cause", Metadata: map[string]string{"user": "7"}}
		_, err := k.Ask(traceparent.Into(ctx, trace), "a", move{}, id("r"), aggregate.CausedBy("flow", "cause"), aggregate.Metadata(request.Metadata))
		require.NoError(t, err)
		now := time.Now().UTC()
		require.Equal(t, aggregate.Meta{Key: "a", Version: 2, Time: now, Request: request}, seen)

		require.Len(t, db.records(), 2, "one command's events are one record")
		recorded, err := k.Decode("a", db.records()[1])
		require.NoError(t, err)
		require.Equal(t, []aggregate.Recorded[moved]{{moved{By: 1}, "a", 3, now, request, trace}, {moved{By: 2}, "a", 4, now, request, trace}}, recorded)
	})
}

func TestWaitingCommandsShareAWriteAndNoneIsAnsweredBeforeIt(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		release := busy(t, db, k)
		deposit, withdrawal := askLater(k, move{By: 5}), askLater(k, move{By: -6})
		askLater(k, move{By: 1})
		releaseBatch := db.hold()
		release()
		synctest.Wait()
		require.Empty(t, deposit)
		require.Empty(t, withdrawal, "the rejection rests on the deposit")
		releaseBatch()
		require.Equal(t, 5, (<-deposit).State.Balance)
		rejected := <-withdrawal
		require.ErrorIs(t, rejected.err, errShort)
		require.ErrorIs(t, rejected.err, actors.ErrRejected)
		require.Equal(t, 5, rejected.State.Balance)
		require.EqualValues(t, 2, db.writes.Load())
	})
}

func TestCallersCanChangeTheirResults(t *testing.T) {
	type list struct{ Items []string }
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, aggregate.Behavior[[]list, list, list]{
			Decide: func(_ aggregate.Meta, all []list, l list) ([]list, error) {
				if len(all) > 0 {
					return all[:1], nil // an event made of the state's own memory
				}
				return []list{l}, nil
			},
			Evolve: func(all []list, l list) []list { return append(all, l) },
			Events: []list{{}},
		})
		for _, request := range []string{"1", "2", "2", "1"} {
			command := list{[]string{"kept"}}
			r := ask(t, k, command, id(request))
			command.Items[0], r.Events[0].Items[0], r.State[0].Items[0] = "command", "event", "state"
			read(t, k)[0].Items[0] = "read"
		}
		require.Equal(t, []list{{[]string{"kept"}}, {[]string{"kept"}}}, read(t, k))
	})
}

func TestViewTrimsOnlyWhatCallersSee(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		b := bank()
		b.View = func(a account) account { return account{Balance: len(a.Notes)} }
		k := start(t, db, b)
		ask(t, k, move{Note: "x"})
		require.Equal(t, account{Balance: 2}, ask(t, k, move{Note: "y"}).State)
	})
}

func TestAnExpectedVersionIsCheckedAgainstTheStore(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k, other := start(t, db, bank()), start(t, db, bank())
		ask(t, k, move{By: 1}, aggregate.ExpectVersion(0))
		ask(t, other, move{By: 1})
		require.ErrorIs(t, errOf(k.Ask(ctx, "a", move{By: 1}, aggregate.ExpectVersion(1))), aggregate.ErrVersion)
		ask(t, other, move{By: 1})
		require.EqualValues(t, 4, ask(t, k, move{By: 1}, aggregate.ExpectVersion(3)).Version)
	})
}

func TestAnOversizedCommandFailsAloneAndLargeOnesAreSpreadOverAppends(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := startWith(t, db, eventstore.Limits{RecordBytes: 1000, BatchBytes: 1500, AppendRecords: 3}, bank())
		release := busy(t, db, k)
		sizes := []int{700, 700, 1001, 700, 1, 1, 1, 1}
		var answers []<-chan answer
		for _, size := range sizes {
			answers = append(answers, askLater(k, move{1, strings.Repeat("x", size)}))
		}
		release()
		for i, size := range sizes {
			if err := (<-answers[i]).err; size > 1000 {
				require.ErrorIs(t, err, resources.ErrTooLarge)
				require.ErrorIs(t, err, policy.ErrMalformed)
			} else {
				require.NoError(t, err)
			}
		}
		require.Equal(t, 7, read(t, k).Balance)
	})
}

func TestBadRequestsAreRefusedBeforeAnyWrite(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		for _, option := range []aggregate.Option{
			id(strings.Repeat("x", 257)), aggregate.CausedBy("\xff", ""), aggregate.Metadata(map[string]string{"a": "\xff"}),
		} {
			require.ErrorIs(t, errOf(k.Ask(ctx, "a", move{}, option)), aggregate.ErrBadRequest)
			require.ErrorIs(t, k.Tell(ctx, "a", move{}, option), aggregate.ErrBadRequest)
		}
		require.ErrorIs(t, errOf(k.Await(ctx, "a", "")), aggregate.ErrBadRequest)
		require.ErrorIs(t, errOf(k.ReadAt(ctx, "", 0)), actors.ErrBadKey)
		require.Zero(t, db.writes.Load())
	})
}

func TestMistakesComeBackTogetherFromStart(t *testing.T) {
	type secret struct{ pin int }
	root := newRoot()
	aggregate.New(root, strings.Repeat("k", 129), nil, aggregate.Behavior[int, int, any]{
		Events: []any{moved{}, &moved{}, nil, struct{}{}, secret{1}, (*renamed)(nil)}, SnapshotEvery: -1,
	})
	err := root.Start(ctx)
	for _, want := range []string{
		"the store is nil", "129 bytes", "Behavior.Decide", "Behavior.Evolve", "Behavior.SnapshotEvery",
		`Events[1] has the name "moved"`, "Events[2] is nil", "Events[3] has no name", "unexported field pin", "Events[5] is nil",
	} {
		require.ErrorContains(t, err, want)
	}
}

func TestARecordIsAcknowledgedOnceDurableAndTakesEffectOnce(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		k := start(t, db, bank())
		origin := actors.Origin{ID: "m1", Key: "a", Headers: []actors.Header{{Name: aggregate.CorrelationHeader, Value: []byte("flow")}}}
		db.fail(refused, lost, lost)
		release := db.hold()
		fate := deliver(t, k, move{By: 5}, origin)
		synctest.Wait()
		require.Empty(t, fate)
		release()
		require.Equal(t, actors.Acknowledged, <-fate)
		require.Equal(t, actors.Acknowledged, <-deliver(t, start(t, db, bank()), move{By: 5}, origin))
		require.Equal(t, actors.Acknowledged, <-deliver(t, k, move{By: -9}, actors.Origin{ID: "m2", Key: "a"}))

		history, _, err := k.History(ctx, "a", 0, 10)
		require.NoError(t, err)
		require.Len(t, history, 1)
		require.Equal(t, aggregate.Request{ID: "m1", Correlation: "flow", Causation: "m1"}, history[0].Request)
		require.ErrorIs(t, errOf(k.Await(ctx, "a", "m2")), errShort)
	})
}

func TestARecordThatCanNeverBeHandledIsDeadLetteredAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		b, sink := bank(), make(letters, 1)
		b.Actors.DeadLetters = sink
		k := start(t, db, b)
		ask(t, k, move{By: 1}, id("used"))
		for want, origin := range map[string]actors.Origin{
			"no key": {ID: "m"}, "no id": {Key: "a"}, "257 bytes": {ID: strings.Repeat("x", 257), Key: "a"}, "used before": {ID: "used", Key: "a"},
		} {
			require.Equal(t, actors.Acknowledged, <-deliver(t, k, move{By: 2}, origin))
			letter := <-sink
			require.Contains(t, letter.Error, want)
			require.Equal(t, 1, letter.Attempts)
		}
		require.Equal(t, 1, read(t, k).Balance)
	})
}
