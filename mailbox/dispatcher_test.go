package mailbox_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/mailbox"
)

// jobs is a dispatcher whose shards each hold one job.
type jobs struct {
	*mailbox.Dispatcher
	hired atomic.Int32

	mu      sync.Mutex
	pending [mailbox.Shards]func()
}

func newJobs(t *testing.T, limit int) *jobs {
	j := &jobs{}
	j.Dispatcher = mailbox.NewDispatcher(limit, func(w *mailbox.Worker) func(int) {
		j.hired.Add(1)
		return func(shard int) {
			j.mu.Lock()
			job := j.pending[shard]
			j.pending[shard] = nil
			j.Unmark(shard)
			j.mu.Unlock()
			if job != nil {
				w.Engage()
				job()
			}
		}
	})
	t.Cleanup(func() {
		j.Close()
		j.Wait()
	})
	return j
}

func (j *jobs) add(shard int, job func()) {
	j.mu.Lock()
	j.pending[shard] = job
	j.Mark(shard)
	j.mu.Unlock()
	j.Wake()
}

func TestJobsThatBlockGetAWorkerEachUpToTheLimit(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		j := newJobs(t, 100)
		var started atomic.Int32
		for shard := range mailbox.Shards {
			j.add(shard, func() { started.Add(1); time.Sleep(time.Second) })
		}
		synctest.Wait()
		require.Zero(t, started.Load(), "nothing runs before Start")
		j.Start()
		for _, want := range []int32{100, 200, mailbox.Shards} {
			synctest.Wait()
			assert.Equal(t, want, started.Load())
			time.Sleep(time.Second)
		}
	})
}

func TestWorkersAreReusedUntilTheyAreTrimmed(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		j := newJobs(t, 100)
		j.Start()
		for range 10 {
			j.add(0, func() {})
			synctest.Wait()
			j.Trim()
		}
		assert.EqualValues(t, 1, j.hired.Load())
		j.Trim()
		j.add(0, func() {})
		synctest.Wait()
		assert.EqualValues(t, 2, j.hired.Load())
	})
}

func TestALentSlotIsReclaimedAheadOfOtherJobsOrWhenPatienceEnds(t *testing.T) {
	for patience, want := range map[time.Duration]time.Duration{time.Minute: 3 * time.Second, time.Second: 2 * time.Second} {
		fakeclock.Test(t, func(t *testing.T) {
			j := newJobs(t, 1)
			j.Start()
			began, resumed := time.Now(), make(chan time.Duration, 1)
			j.add(0, func() {
				for shard := 1; shard <= 2; shard++ {
					j.add(shard, func() { time.Sleep(3 * time.Second) })
				}
				j.Lend()
				time.Sleep(time.Second)
				j.Reclaim(t.Context(), patience)
				resumed <- time.Since(began)
			})
			assert.Equal(t, want, <-resumed)
		})
	}
}

// A lost wake-up leaves a job waiting for ever, which the bubble reports as a deadlock.
func TestNoWakeUpIsLostAsWorkersPark(t *testing.T) {
	for _, limit := range []int{1, 2, 100} {
		fakeclock.Test(t, func(t *testing.T) {
			j := newJobs(t, limit)
			j.Start()
			var senders sync.WaitGroup
			for sender := range 4 {
				senders.Go(func() {
					done := make(chan struct{})
					for range 1000 {
						j.add(sender*70, func() { done <- struct{}{} })
						<-done
					}
				})
			}
			senders.Wait()
			assert.LessOrEqual(t, int(j.hired.Load()), limit)
		})
	}
}
