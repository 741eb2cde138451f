package projection

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/resources/eventstore/memstore"
)

func TestAReadThatARebuildOvertakesNeverSeesTheEmptiedValue(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := rig.New(t, db)
		m := NewMemory(p.Root, "sum", p.Store, On(p.Accounts, func(_ context.Context, sum *rig.Amount, e aggregate.Recorded[rig.Amount]) error {
			*sum += e.Event
			return nil
		}))
		p.Start().Add("x", 1, 2)
		overtake := sync.OnceFunc(func() {
			p.Link.HeldBack.Store(true)
			require.NoError(t, m.Rebuild(t.Context()))
			time.Sleep(time.Second) // it has been emptied, and cannot be filled yet
			time.AfterFunc(time.Second, func() { p.Link.HeldBack.Store(false) })
		})
		wait := func(ctx context.Context) error { defer overtake(); return m.Wait(ctx) }

		var seen []rig.Amount
		require.NoError(t, m.readAfter(t.Context(), wait, func(sum rig.Amount) { seen = append(seen, sum) }))
		require.Equal(t, []rig.Amount{3}, seen)
	})
}
