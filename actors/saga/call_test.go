package saga_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/resources/eventstore/memstore"
)

// answering returns a call that notes its ids, and fails with err if that is not nil.
func answering(ids *rig.Journal[string], err error) func(context.Context, string) (word, error) {
	return func(_ context.Context, id string) (word, error) { ids.Add(id); return "answered", err }
}

func TestALimitThatHasPassedAlreadyGivesUpWithNoAttempt(t *testing.T) {
	for _, limit := range []time.Duration{0, -time.Second} {
		rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
			var ids rig.Journal[string]
			p := start(t, db, script{"go": func(r *reaction, _ *process) { r.CallWithin("ask", limit, answering(&ids, nil), failure) }})
			p.say("s", "go")
			time.Sleep(time.Second)
			p.expect("s", "go", word(saga.ErrGaveUp.Error()))
			require.Empty(t, ids.All())
		})
	}
}

func TestFailedIsGivenTheIDOfTheAttempts(t *testing.T) {
	for _, err := range []error{errors.New("down"), actors.Reject(rig.ErrOverdrawn)} {
		rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
			var ids rig.Journal[string]
			p := start(t, db, script{"go": func(r *reaction, _ *process) {
				r.CallWithin("ask", time.Second, answering(&ids, err), func(id string, _ error) word { return word(id) })
			}})
			p.say("s", "go")
			time.Sleep(time.Minute)
			p.expect("s", "go", word(ids.All()[0]))
		})
	}
}

func TestACallWithNoFailedIsOwedUntilItSucceedsThoughItIsRejected(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		var ids rig.Journal[string]
		var mended atomic.Bool
		p := start(t, db, script{"go": func(r *reaction, _ *process) {
			r.Call("ask", func(_ context.Context, id string) (word, error) {
				if ids.Add(id); !mended.Load() {
					return "", actors.Reject(rig.ErrOverdrawn)
				}
				return "answered", nil
			}, nil)
		}})
		p.say("s", "go")
		time.Sleep(time.Minute)
		require.ErrorContains(t, p.stuck(), "call ask: overdrawn")

		mended.Store(true)
		require.NoError(t, p.sagas.Wait(t.Context()))
		p.expect("s", "go", "answered")
		require.Len(t, slices.Compact(ids.All()), 1)
	})
}

func TestALimitedCallWithNoFailedWaitsUnmadeForAReleaseThatHasOne(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		var ids rig.Journal[string]
		release := func(failed func(string, error) word) *process {
			return start(t, db, script{"go": func(r *reaction, _ *process) { r.CallWithin("ask", time.Second, answering(&ids, nil), failed) }})
		}
		p := release(nil)
		p.say("s", "go")
		time.Sleep(time.Minute)
		require.ErrorContains(t, p.stuck(), `"ask" has a limit and a nil failed`)
		p.Stop(time.Second)

		p = release(failure)
		require.NoError(t, p.sagas.Wait(t.Context()))
		p.expect("s", "go", word(saga.ErrGaveUp.Error()))
		require.Empty(t, ids.All())
	})
}

func TestWaitCoversTheEffectsOfConfirmedInputsAndNotThoseOfTheirOutcomes(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, chain(5))
		p.say("s", "0")
		require.NoError(t, p.sagas.Wait(t.Context()))
		p.expect("s", "0", "1")
	})
}
