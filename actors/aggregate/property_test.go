package aggregate_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/actors"
)

func TestTwoProcessesOnOneStoreAreLinearizable(t *testing.T) {
	type view struct{ balance, version int }
	type output struct {
		view
		rejected bool
	}
	model := porcupine.Model{ // the input is an amount, or 0 for a read
		Init: func() any { return view{} },
		Step: func(state, in, out any) (bool, any) {
			v, by := state.(view), in.(int)
			short := v.balance+by < 0
			if by != 0 && !short {
				v = view{v.balance + by, v.version + 1}
			}
			return out == output{v, short}, v
		},
	}
	bubble(t, func(t *testing.T, db *database) {
		b := bank()
		b.SnapshotEvery = 8
		processes := []*accounts{start(t, db, b), start(t, db, b)}
		var clock atomic.Int64
		var clients sync.WaitGroup
		histories := make([][]porcupine.Operation, 6)
		for client := range histories {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(client)))
				for i := range 60 {
					k, by, request := processes[random.IntN(2)], random.IntN(6)-3, ""
					if random.IntN(2) == 0 {
						request = fmt.Sprint(client, "-", i)
					}
					runtime.Gosched()
					began := clock.Add(1)
					var a answer
					if by == 0 {
						a.result, a.err = k.Read(ctx, "a")
					} else {
						a.result, a.err = k.Ask(ctx, "a", move{By: by}, id(request))
					}
					out := output{view{a.State.Balance, int(a.Version)}, errors.Is(a.err, errShort)}
					assert.True(t, a.err == nil || out.rejected, "%v", a.err)
					histories[client] = append(histories[client], porcupine.Operation{Input: by, Call: began, Output: out, Return: clock.Add(1)})
				}
			})
		}
		clients.Wait()
		require.True(t, porcupine.CheckOperations(model, slices.Concat(histories...)))
	})
}

// step is a command, and how it is sent.
type step struct {
	By, Process         int
	Named, Told, Strays bool
}

func TestEveryAcknowledgedCommandTakesEffectOnceWhateverBecomesOfWrites(t *testing.T) {
	steps := rapid.Custom(func(t *rapid.T) step {
		flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
		return step{rapid.IntRange(-3, 3).Draw(t, "by"), rapid.IntRange(0, 1).Draw(t, "process"), flag("named"), flag("told"), flag("strays")}
	})
	rapid.Check(t, func(r *rapid.T) {
		faults := rapid.SliceOfN(rapid.SampledFrom([]fault{healthy, refused, lost, unconfirmed, late, stray}), 0, 12).Draw(r, "faults")
		bursts := rapid.SliceOfN(rapid.SliceOfN(steps, 1, 5), 1, 4).Draw(r, "bursts")
		var broken []string
		bubble(t, func(t *testing.T, db *database) { broken = runBursts(t, db, faults, bursts) })
		require.Empty(r, broken)
	})
}

// runBursts sends each burst while writes are held, and returns the promises that were broken.
func runBursts(t *testing.T, db *database, faults []fault, bursts [][]step) (broken []string) {
	b := bank()
	b.SnapshotEvery, b.Actors.AskTimeout = 3, time.Hour
	processes := []*accounts{start(t, db, b), start(t, db, b)}
	db.fail(faults...)
	allowed := map[string][]int{} // how often each command may have taken effect
	for i, burst := range bursts {
		release, answers := db.hold(), make([]<-chan answer, len(burst))
		for j, s := range burst {
			k, m := processes[s.Process], move{s.By, fmt.Sprint(i, "-", j)}
			switch {
			case s.Told:
				require.NoError(t, k.Tell(ctx, "a", m))
			case s.Named:
				answers[j] = askLater(k, m, id(m.Note))
			default:
				answers[j] = askLater(k, m)
			}
		}
		release()
		for j, s := range burst {
			m, a := move{s.By, fmt.Sprint(i, "-", j)}, answer{err: actors.ErrMaybeHandled}
			if !s.Told {
				a = <-answers[j]
			}
			if s.Strays {
				db.landStrays()
			}
			for !s.Told && s.Named && a.err != nil && !errors.Is(a.err, errShort) {
				a.result, a.err = processes[1-s.Process].Ask(ctx, "a", m, id(m.Note))
			}
			switch {
			case a.err == nil || s.Told && s.By >= 0:
				allowed[m.Note] = []int{1}
			case errors.Is(a.err, actors.ErrMaybeHandled):
				allowed[m.Note] = []int{0, 1}
			default:
				allowed[m.Note] = []int{0}
			}
		}
	}
	for _, k := range processes {
		for errOf(k.Read(ctx, "a")) != nil { // until one has waited behind every retry
			time.Sleep(time.Second)
		}
	}
	db.landStrays()

	var stored account
	history, _, err := processes[0].History(ctx, "a", 0, 100)
	require.NoError(t, err)
	for _, e := range history {
		if stored = b.Evolve(stored, e.Event); stored.Balance < 0 {
			broken = append(broken, "overdrawn by "+e.Event.Note)
		}
	}
	for note, counts := range allowed {
		if !slices.Contains(counts, stored.Notes[note]) {
			broken = append(broken, fmt.Sprintf("%s took effect %d times, not %v", note, stored.Notes[note], counts))
		}
	}
	for _, k := range processes {
		if state := read(t, k); !assert.ObjectsAreEqual(stored, state) {
			broken = append(broken, fmt.Sprintf("the state is %v and the events make %v", state, stored))
		}
	}
	return broken
}
