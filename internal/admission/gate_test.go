package admission_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/internal/fakeclock"
)

type shard struct {
	mu    sync.Mutex
	tally admission.Tally
}

func open(g *admission.Gate) *shard {
	s := &shard{}
	s.tally.Bind(g, &s.mu)
	s.tally.Open()
	return s
}

func (s *shard) admit(chained bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tally.Admit(chained)
}

func (s *shard) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally.Release(1, admission.Ends{Finished: 1})
}

func TestAChainThatHopsBetweenTalliesAsTheStopBeginsNeverLooksIdle(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		for range 50 {
			var gate admission.Gate
			shards := []*shard{open(&gate), open(&gate), open(&gate)}
			require.NoError(t, shards[0].admit(false))
			var ended atomic.Bool
			go func() {
				const hops = 300
				for i := range hops {
					assert.NoError(t, shards[(i+1)%3].admit(true))
					shards[i%3].release()
				}
				ended.Store(true)
				shards[hops%3].release()
			}()
			gate.Watch()
			quiet := make(chan bool, 1)
			gate.CloseWhenQuiet(0, func() { quiet <- ended.Load() })
			require.True(t, <-quiet, "closed in mid-chain")
			require.ErrorIs(t, shards[1].admit(true), admission.ErrStopping)
		}
	})
}

func TestAClosedGateDrainsWithItsLastLeaseAndCountsOnlyTheStop(t *testing.T) {
	var gate admission.Gate
	a, b := open(&gate), open(&gate)
	for _, s := range []*shard{a, a, b} {
		require.NoError(t, s.admit(false))
	}
	a.release()
	gate.Close()
	drains := 0
	gate.WhenDrained(func() { drains++ })
	a.release()
	require.Zero(t, drains)
	b.release()
	require.Equal(t, 1, drains)
	require.Equal(t, 2, gate.Totals().Finished)
}

func TestATallyThatIsOpenedLateCannotReopenTheGate(t *testing.T) {
	var gate admission.Gate
	early := &shard{}
	early.tally.Bind(&gate, &early.mu)
	require.ErrorIs(t, early.admit(false), admission.ErrNotStarted)
	gate.Force()
	early.tally.Open()
	require.ErrorIs(t, early.admit(true), admission.ErrStopping)
	require.ErrorIs(t, open(&gate).admit(true), admission.ErrStopping)
}

func TestNoQuietPeriodFollowsTheLastCall(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		var gate admission.Gate
		gate.Watch()
		gate.LastCall()
		began, quiet := time.Now(), make(chan struct{})
		gate.CloseWhenQuiet(time.Minute, func() { close(quiet) })
		<-quiet
		require.Zero(t, time.Since(began))
	})
}
