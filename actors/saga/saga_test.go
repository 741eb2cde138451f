package saga_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/resources/eventstore/memstore"
)

func TestEachCommandsOutcomeComesBackInOrder(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, script{"go": func(r *reaction, p *process) {
			r.Send(p.Accounts.To("a", []rig.Amount{5}), either("deposited", "refused"))
			r.Send(p.Accounts.To("a", []rig.Amount{-9}), named)
			r.Send(p.Accounts.To("", []rig.Amount{1}), named)
			r.Send(p.Accounts.To("a", []rig.Amount{1}), either("unwelcome", "unwelcome"))
			r.Send(p.Accounts.To("a", []rig.Amount{1}), nil)
		}})
		p.say("s", "go")
		time.Sleep(time.Second)
		p.expect("s", "go", "deposited", "overdrawn", "bad key")
		require.EqualValues(t, 7, p.Balance("a"))
	})
}

func TestAnInputWhoseRequestIDIsNotTextStillHasItsEffects(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, script{"go": func(r *reaction, p *process) {
			r.Send(p.Accounts.To("a", []rig.Amount{5}), either("deposited", "refused"))
		}})
		p.say("s", "go", aggregate.RequestID("\xff"))
		time.Sleep(time.Second)
		p.expect("s", "go", "deposited")
	})
}

// everything has each sort of effect, and notes the ids that its call is given.
func everything(calls *rig.Journal[string]) script {
	return script{"go": func(r *reaction, p *process) {
		r.After("soon", time.Second, "rang")
		r.Send(p.Accounts.To("a", []rig.Amount{5}), either("deposited", "refused"))
		r.Call("ask", func(_ context.Context, id string) (word, error) { calls.Add(id); return "answered", nil }, failure)
	}}
}

func TestAReplayRepeatsNoCommandAnsweredCallOrTimer(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		var calls rig.Journal[string]
		for life := range 3 {
			p := newProcess(t, db, everything(&calls))
			p.Link.Forgetful.Store(true)
			if p.Start(); life == 0 {
				p.say("s", "go")
			}
			time.Sleep(5 * time.Second)
			p.expect("s", "go", "deposited", "answered", "rang")
			require.EqualValues(t, 5, p.Balance("a"))
			require.Len(t, calls.All(), 1)
			require.EqualValues(t, 5, p.Link.Read.Load(), "it reads the whole log")
			p.Stop(time.Second)
		}
	})
}

// If these changed, a release would repeat what the one before it had done.
func TestDerivedIDsNeverChange(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		var calls rig.Journal[string]
		p := newProcess(t, db, everything(&calls), func(aggregate.Recorded[rig.Amount]) (string, word) { return "watcher", "saw" })
		p.Start()
		p.say("s", "go", aggregate.RequestID("request"), aggregate.CausedBy("flow", ""))
		time.Sleep(2 * time.Second)
		deposits, _, err := p.Accounts.History(t.Context(), "a", 0, 1)
		require.NoError(t, err)
		story := p.history("s")
		request := func(id, cause string) aggregate.Request {
			return aggregate.Request{ID: id, Correlation: "flow", Causation: cause}
		}
		require.Equal(t, []aggregate.Request{
			request("lull:saga:3caef6a453e48ee0895c02b511ea0338", "request"),
			request("lull:saga:5c3a0fbc2e48ac978ee66ec313c6e286", "request"),
			request("lull:saga:0d8cd1467a5c6b13e40cc1f6f2f1d3c1", "request"),
			request("lull:saga:abada4ebc095d731bba385a2e45717c8", "request"),
			request("lull:saga:1fb5da3d378f5ab0e28ef3a0b67fd1e6", "lull:saga:3caef6a453e48ee0895c02b511ea0338"),
		}, []aggregate.Request{deposits[0].Request, story[1].Request, story[2].Request, story[3].Request, p.history("watcher")[0].Request})
		require.Equal(t, []string{"946be0dee2c4f061d9923d4b2edc1d5d"}, calls.All())
	})
}

func TestACallerWhoUsesASagasIDsFirstTakesNothingFromIt(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		s, request := everything(new(rig.Journal[string])), aggregate.RequestID("request")
		rehearsal := start(t, new(memstore.Database), s)
		rehearsal.say("s", "go", request)
		time.Sleep(2 * time.Second)
		deposits, _, err := rehearsal.Accounts.History(t.Context(), "a", 0, 1)
		require.NoError(t, err)

		p := start(t, db, s)
		for range 2 { // the caller's own repeat is still known
			_, err = p.Accounts.Ask(t.Context(), "a", []rig.Amount{100}, aggregate.RequestID(deposits[0].ID))
			require.NoError(t, err)
		}
		outcome, err := p.Accounts.Await(t.Context(), "a", deposits[0].ID)
		require.NoError(t, err)
		require.Equal(t, []rig.Amount{100}, outcome.Events)

		p.say("s", "go", request)
		time.Sleep(2 * time.Second)
		require.EqualValues(t, 105, p.Balance("a"))
		p.expect("s", "go", "deposited", "answered", "rang")
	})
}

func TestACallIsRetriedUnderOneIDUntilItIsAnsweredRejectedOrOutOfTime(t *testing.T) {
	down := errors.New("down")
	gaveUp := word(saga.ErrGaveUp.Error())
	for name, c := range map[string]struct {
		later func(context.Context) error // every attempt after the second
		want  word
	}{
		"answered": {func(context.Context) error { return nil }, "answered"},
		"rejected": {func(context.Context) error { return actors.Reject(rig.ErrOverdrawn) }, "overdrawn"},
		"failing":  {func(context.Context) error { return down }, gaveUp},
		"panics":   {func(context.Context) error { panic("no") }, gaveUp},
		"hangs":    {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, gaveUp},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
				var ids rig.Journal[string]
				p := start(t, db, script{"go": func(r *reaction, _ *process) {
					r.CallWithin("ask", 90*time.Second, func(ctx context.Context, id string) (word, error) {
						if ids.Add(id) <= 2 {
							return "", down
						}
						return "answered", c.later(ctx)
					}, failure)
				}})
				p.say("s", "go")
				time.Sleep(130 * time.Second)
				p.expect("s", "go", c.want)
				require.Len(t, slices.Compact(ids.All()), 1)
				if c.want == gaveUp {
					require.GreaterOrEqual(t, p.when("s"), 90*time.Second)
				} else {
					require.Len(t, ids.All(), 3)
				}
			})
		})
	}
}

func TestFailingCallsHoldBackNoOtherSagaAndNoStop(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		s := everything(new(rig.Journal[string]))
		s["doomed"] = func(r *reaction, _ *process) {
			r.Call("ask", func(context.Context, string) (word, error) { return "", errors.New("down") }, failure)
		}
		p := start(t, db, s)
		for i := range 20 {
			p.say(fmt.Sprint(i), "doomed")
		}
		time.Sleep(time.Minute)
		lag, err := p.sagas.Lag(t.Context())
		require.NoError(t, err)
		require.Equal(t, time.Minute, lag)
		p.say("s", "go")
		time.Sleep(900 * time.Millisecond)
		p.expect("s", "go", "deposited", "answered")
		p.Stop(time.Second)
	})
}

func TestALaterTimerExpiresOnTimeWhileAnEarlierCallKeepsFailing(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, clock)
		p.say("s", "hope")
		time.Sleep(time.Second)
		p.say("s", "reset")
		time.Sleep(2 * delay)
		p.expect("s", "hope", "reset", "rang later")
		require.Less(t, p.when("s"), time.Second+delay+2*time.Millisecond)
		checkpoint, err := db.Checkpoint(t.Context(), "saga story")
		require.NoError(t, err)
		require.Empty(t, checkpoint, "the call is still owed")
	})
}

func TestATriggerFeedsEachEventOnceFromTheStartOfTheLog(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		rig.New(t, db).Start().Add("a", 1, 0, 2)
		want := []word{"1", "2"}
		for range 2 {
			p := newProcess(t, db, nil, func(e aggregate.Recorded[rig.Amount]) (string, word) {
				if e.Event == 0 {
					return "", ""
				}
				return e.Key, word(fmt.Sprint(e.Event))
			})
			p.Link.Forgetful.Store(true)
			p.Start().Add("a", 3)
			time.Sleep(time.Second)
			want = append(want, "3")
			p.expect("a", want...)
			p.Stop(time.Second)
		}
	})
}

// chain is a saga of the given length that takes 300 ms, longer than the quiet period, a step.
func chain(steps int) script {
	s := script{}
	for i := range steps {
		s[word(fmt.Sprint(i))] = func(r *reaction, _ *process) {
			r.Call("step", func(context.Context, string) (word, error) {
				time.Sleep(300 * time.Millisecond)
				return word(fmt.Sprint(i + 1)), nil
			}, failure)
		}
	}
	return s
}

func TestAChainOfSagasFinishesDuringAStop(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		s := chain(5)
		s["5"] = func(r *reaction, p *process) { r.Send(p.sagas.To("second", "relay"), nil) }
		s["relay"] = func(r *reaction, p *process) { r.Send(p.Accounts.To("a", []rig.Amount{1}), either("done", "")) }
		p := newProcess(t, db, s, func(aggregate.Recorded[rig.Amount]) (string, word) { return "third", "saw" })
		p.Link.Latency = 150 * time.Millisecond
		p.Start()
		p.say("first", "0")
		require.False(t, p.Stop(10*time.Second).LastCall)
		require.Equal(t, []int{6, 2, 1}, []int{stored(t, db, "first"), stored(t, db, "second"), stored(t, db, "third")})
	})
}

func TestOneAppendByAnotherProcessDoesNotCutAChainShort(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p, other := start(t, db, chain(5)), rig.New(t, db).Start()
		p.say("s", "0")
		time.AfterFunc(100*time.Millisecond, func() { other.Add("a", 1) })
		p.Stop(2 * time.Second)
		require.Equal(t, 6, stored(t, db, "s"))
	})
}

func TestAnEndlessChainEndsAtTheLastCallAndNotInAForce(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, chain(100))
		p.say("s", "0")
		require.True(t, p.Stop(14*time.Second).LastCall)
		start(t, db, chain(100))
		time.Sleep(20 * time.Second)
		require.Equal(t, 101, stored(t, db, "s"))
	})
}

func TestAStopHandsOverPromptlyWhileAnotherProcessKeepsTriggeringSagas(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		pick := func(aggregate.Recorded[rig.Amount]) (string, word) { return "s", "saw" }
		p, other := newProcess(t, db, nil, pick), newProcess(t, db, nil, pick)
		p.Link.Latency = time.Millisecond
		p.Start()
		stop := other.Start().Flood("a")
		time.Sleep(20 * time.Millisecond)
		p.Stop(time.Second)
		stop()
		time.Sleep(time.Second)
		require.EqualValues(t, other.Balance("a"), stored(t, db, "s"))
	})
}

func TestAnOutageAmidAStopLeavesTheChainToTheNextProcess(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, chain(5))
		p.say("s", "0")
		time.AfterFunc(500*time.Millisecond, func() { p.Link.Down.Store(true) })
		p.Stop(2 * time.Second)
		require.Equal(t, 2, stored(t, db, "s"))
		p = start(t, db, chain(5))
		time.Sleep(8 * time.Second)
		p.expect("s", "0", "1", "2", "3", "4", "5")
	})
}

func TestMistakesComeBackFromStart(t *testing.T) {
	pick := func(aggregate.Recorded[rig.Amount]) (string, word) { return "", "" }
	p := newProcess(t, new(memstore.Database), nil, pick, pick)
	saga.New(p.Root, "bare", p.Store, saga.Behavior[int, word, word]{Triggers: []saga.Trigger[word]{saga.On((*rig.Accounts)(nil), pick)}})
	saga.New(p.Root, "apart", memstore.New(p.Root), saga.Behavior[int, word, word]{Triggers: []saga.Trigger[word]{saga.On(p.Accounts, pick)}})
	err := p.Root.Start(t.Context())
	for _, want := range []string{"another store", "Triggers[1] is the second", "Triggers[0] has no kind", "React is nil"} {
		require.ErrorContains(t, err, want)
	}
}
