package projection_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	amounts = []rig.Amount
	event   = aggregate.Recorded[rig.Amount]
	journal = rig.Journal[rig.Amount]
)

func fine(event) error { return nil }

func inMemory(p *rig.Process, before func(event) error) *projection.Memory[amounts] {
	return projection.NewMemory(p.Root, "list", p.Store, projection.On(p.Accounts, func(_ context.Context, list *amounts, e event) error {
		err := before(e)
		if err == nil {
			*list = append(*list, e.Event)
		}
		return err
	}))
}

func into(j *journal, p *rig.Process) *projection.Projection {
	return projection.New(p.Root, "list", p.Store, j,
		func(_ context.Context, j *journal) error { j.Clear(); return nil },
		projection.On(p.Accounts, func(_ context.Context, j *journal, e event) error { j.Add(e.Event); return nil }))
}

func read(t *testing.T, m *projection.Memory[amounts]) (list amounts) {
	t.Helper()
	require.NoError(t, m.Read(t.Context(), func(l amounts) { list = append(list, l...) }))
	return list
}

func TestEveryProcessSeesItsKindsEventsInMemoryInTheLogsOrder(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		a, b := rig.New(t, db), rig.New(t, db)
		inA, inB, others := inMemory(a, fine), inMemory(b, fine), rig.NewAccounts(a.Root, "other", a.Store)
		a.Start().Add("x", 1, 2)
		_, err := others.Ask(t.Context(), "x", amounts{9})
		require.NoError(t, err)
		_, err = a.Accounts.Ask(t.Context(), "y", amounts{-9}, aggregate.RequestID("stored"))
		require.ErrorIs(t, err, rig.ErrOverdrawn)
		b.Start().Add("y", 3)
		require.Equal(t, amounts{1, 2, 3}, read(t, inA))
		a.Add("x", 4)
		require.Equal(t, amounts{1, 2, 3, 4}, read(t, inB))
	})
}

func TestAFailureAmidACommandsEventsRepeatsAndSkipsNoneInMemory(t *testing.T) {
	for name, fail := range rig.Failures() {
		t.Run(name, func(t *testing.T) {
			rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
				var mended atomic.Bool
				p := rig.New(t, db)
				m := inMemory(p, func(e event) error {
					if e.Event == 3 && !mended.Load() {
						return fail()
					}
					return nil
				})
				p.Start().Add("x", 1)
				p.Add("x", 2, 3, 4)
				p.Add("y", 5)
				time.Sleep(time.Minute)
				lag, err := m.Lag(t.Context())
				require.NoError(t, err)
				require.Equal(t, time.Minute, lag)
				mended.Store(true)
				require.Equal(t, amounts{1, 2, 3, 4, 5}, read(t, m))
			})
		})
	}
}

func TestARebuildInMemoryStartsFromNothing(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		var handled atomic.Int64
		p := rig.New(t, db)
		m := inMemory(p, func(event) error { handled.Add(1); return nil })
		p.Start().Add("x", 1, 2)
		require.Equal(t, amounts{1, 2}, read(t, m))
		require.NoError(t, m.Rebuild(t.Context()))
		require.Equal(t, amounts{1, 2}, read(t, m))
		require.EqualValues(t, 4, handled.Load())
	})
}

func TestARebuildCanBeAskedOfAnyProcess(t *testing.T) {
	for asked, within := range []time.Duration{time.Second, 6 * time.Second} { // the runner, and another
		rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
			var j journal
			runner, other := rig.New(t, db), rig.New(t, db)
			list := []*projection.Projection{into(&j, runner), into(&j, other)}[asked]
			runner.Start()
			other.Start().Add("x", 1, 2)
			require.NoError(t, list.Wait(t.Context()))
			j.Add(99)
			began := time.Now()
			require.NoError(t, list.Rebuild(t.Context()))
			require.NoError(t, list.Wait(t.Context()))
			require.Equal(t, amounts{1, 2}, j.All())
			require.Less(t, time.Since(began), within)
		})
	}
}

func TestACleanStopShowsAllThatWasConfirmedAndTheNextRunnerRepeatsNothing(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		var j journal
		var want amounts
		for amount := range rig.Amount(3) {
			p := rig.New(t, db)
			p.Link.Latency = 30 * time.Millisecond
			into(&j, p)
			p.Start().Add("x", amount)
			p.Stop(time.Second)
			want = append(want, amount)
			require.Equal(t, want, j.All())
		}
	})
}

func TestARebuildReadsOnlyALittleAheadOfItsHandler(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		writer := rig.New(t, db).Start()
		for range 3000 {
			require.NoError(t, writer.Accounts.Tell(t.Context(), "x", amounts{1}))
		}
		writer.Stop(time.Second)
		p := rig.New(t, db)
		inMemory(p, func(event) error { return context.DeadlineExceeded })
		p.Start()
		time.Sleep(time.Second)
		require.EqualValues(t, 2048, p.Link.Read.Load())
	})
}

func TestAResetThatFailsFailsStartUp(t *testing.T) {
	for name, fail := range rig.Failures() {
		t.Run(name, func(t *testing.T) {
			rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
				p := rig.New(t, db)
				projection.New(p.Root, "list", p.Store, 0, func(context.Context, int) error { return fail() },
					projection.On(p.Accounts, func(context.Context, int, event) error { return nil }))
				require.ErrorContains(t, p.Root.Start(t.Context()), "start subscription projection list: ")
			})
		})
	}
}

func TestMistakesComeBackFromStart(t *testing.T) {
	p := rig.New(t, new(memstore.Database))
	h := projection.On(p.Accounts, func(context.Context, int, event) error { return nil })
	projection.New(p.Root, "", p.Store, 0, nil, h, h)
	projection.NewMemory[int](p.Root, "empty", nil)
	projection.New(p.Root, "apart", memstore.New(p.Root), 0, nil, h)
	err := p.Root.Start(t.Context())
	require.ErrorIs(t, err, supervisor.ErrInvalid)
	for _, want := range []string{"name is empty", "reset function is nil", "two handlers", "no handlers", "store is nil", "another store"} {
		require.ErrorContains(t, err, want)
	}
}
