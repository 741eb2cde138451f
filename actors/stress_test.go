package actors_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor"
)

// crowd has senders use every route at once, on real threads and under tight bounds, until end
// has stopped the runtime under them. It returns the numbers that each of its keys accepted and handled.
func crowd(t *testing.T, end func(*rig)) (accepted, handled [][]int, parcels []*parcel) {
	const senders, keysEach, enough = 6, 5, 3000
	const keys = senders * keysEach
	r := newRig(t)
	var total atomic.Int32
	busy := make(chan struct{})
	seen := make([]journal[int], keys)
	h := &hooks{receive: func(_ context.Context, n int) error {
		if seen[n%keys].add(n); total.Add(1) == enough {
			close(busy)
		}
		return nil
	}}
	k := h.run(r, actors.Config{KeyCapacity: 2, Capacity: 8, Concurrency: 3, MaxResident: 20, IdleTimeout: time.Millisecond, AskTimeout: time.Hour})

	accepted = make([][]int, keys)
	var delivered journal[*parcel]
	var group sync.WaitGroup
	for sender := range senders {
		group.Go(func() {
			for i := 0; ; i++ {
				key := sender*keysEach + i/4%keysEach
				n, name := i*keys+key, strconv.Itoa(key)
				var err error
				switch i % 7 {
				case 0:
					_, err = k.Ask(background, name, n)
				case 1:
					p := &parcel{n: n}
					if err = k.Deliver(background, name, p); err == nil {
						delivered.add(p)
					}
				default:
					err = k.Tell(background, name, n)
				}
				if err == nil || errors.Is(err, actors.ErrMaybeHandled) {
					accepted[key] = append(accepted[key], n)
				}
				if err != nil {
					assert.ErrorIs(t, err, supervisor.ErrStopping)
					return
				}
			}
		})
	}
	<-busy
	end(r)
	group.Wait()
	goleak.VerifyNone(t)
	for i := range seen {
		handled = append(handled, seen[i].all())
	}
	return accepted, handled, delivered.all()
}

func TestUnderContentionADrainHandlesAllThatWasAccepted(t *testing.T) {
	accepted, handled, _ := crowd(t, func(r *rig) {
		r.root.Fail(errBroken) // which closes admission on senders that never pause
		report, _ := r.root.Stop(background)
		assert.Zero(t, report.Lost+report.HandedBack, "%v", report)
	})
	assert.Equal(t, accepted, handled)
}

func TestUnderContentionAForceKeepsOrderAndClosesEveryParcelOnce(t *testing.T) {
	accepted, handled, parcels := crowd(t, func(r *rig) { _, _ = r.root.Force() })
	for key := range handled {
		require.LessOrEqual(t, len(handled[key]), len(accepted[key]))
		assert.True(t, slices.Equal(accepted[key][:len(handled[key])], handled[key]), "key %d", key)
	}
	for _, p := range parcels {
		fates := slices.DeleteFunc(p.steps.all(), func(step string) bool { return step == "open" })
		require.Len(t, fates, 1)
		if fates[0] == "ack" {
			require.Contains(t, handled[p.n%len(handled)], p.n)
		}
	}
}
