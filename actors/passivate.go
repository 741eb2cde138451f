package actors

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/mailbox"
)

// residents keeps count of a kind's cells.
//
// Recency is read off a logical clock, which advances when a key arrives and when the janitor
// comes by. So a send keeps no list in order: a cell notes the clock as it falls idle.
type residents struct {
	_       [64]byte
	clock   atomic.Int64
	count   atomic.Int64
	leaving atomic.Int64 // of count, those scheduled for passivation
	crowded atomic.Int64 // the count past which a sender evicts
	sweep   sync.Mutex
	_       [64]byte
}

func (r *residents) arrive() {
	r.clock.Add(1)
	r.count.Add(1)
}

func (r *residents) staying() int64 { return r.count.Load() - r.leaving.Load() }

// limitResidents is called by whoever added a key, so that eviction keeps pace with any arrivals.
func (k *Kind[M, R]) limitResidents() {
	r := &k.residents
	if r.staying() <= r.crowded.Load() {
		return
	}
	r.sweep.Lock()
	defer r.sweep.Unlock()
	if r.staying() > r.crowded.Load() {
		k.evictExcess()
	}
}

// evictExcess passivates the least recently used keys. It goes a sixteenth below the bound, and
// if busy keys prevent that it leaves as much slack above, so one pass pays for many arrivals.
// The caller holds the sweep lock.
func (k *Kind[M, R]) evictExcess() {
	r, limit := &k.residents, int64(k.cfg.MaxResident)
	if excess := r.staying() - limit; excess > 0 {
		excess += limit / 16
		cutoff := k.ageOfOldest(excess)
		k.evictIdle(func(c *cell[M, R]) bool { return c.usedAt < cutoff })
		excess = r.staying() - limit + limit/16
		k.evictIdle(func(c *cell[M, R]) bool {
			if excess <= 0 || c.usedAt > cutoff {
				return false
			}
			excess--
			return true
		})
	}
	r.crowded.Store(max(limit, r.staying()+max(limit, r.staying())/16))
}

// ageOfOldest estimates when the nth least recently used idle key was used, from as many shards as
// give a fair sample. With few keys that is all of them, and the answer is exact.
func (k *Kind[M, R]) ageOfOldest(n int64) int64 {
	const enough = 4096
	var sample []int64
	var shards int64
	k.eachShard(func(s *shard[M, R]) {
		if len(sample) >= enough {
			return
		}
		shards++
		for c := range s.table.all {
			if c.state == idle {
				sample = append(sample, c.usedAt)
			}
		}
	})
	if rank := int(max(n*shards/mailbox.Shards, 1)); rank <= len(sample) {
		slices.Sort(sample)
		return sample[rank-1]
	}
	return math.MaxInt64
}

func (k *Kind[M, R]) evictIdle(chosen func(*cell[M, R]) bool) {
	k.eachShard(func(s *shard[M, R]) {
		if !k.gate.Stopping() { // from then on, the stop passivates
			s.evictIdle(chosen)
		}
	})
}

func (s *shard[M, R]) evictIdle(chosen func(*cell[M, R]) bool) {
	var cells []*cell[M, R]
	for c := range s.table.all {
		if c.state == idle && chosen(c) {
			cells = append(cells, c)
		}
	}
	for _, c := range cells {
		s.evict(c)
	}
}

// evict drops an idle cell, or gives it a turn for its hook first. That turn takes capacity as a
// message would, so slow hooks hold senders back and do not pile up.
func (s *shard[M, R]) evict(c *cell[M, R]) {
	if _, hooked := c.actor.(Passivator); !hooked {
		s.remove(c)
		s.noteIfVacant()
		return
	}
	c.leaving = true
	s.kind.residents.leaving.Add(1)
	s.kind.budget.Take(&s.purse, math.MaxInt)
	s.schedule(c)
}

// passivate is the turn of a cell that has no mail.
func (w *worker[M, R]) passivate(c *cell[M, R]) {
	k := w.kind
	w.begun.Add(1)
	if k.gate.Forced() {
		w.setback = &setback{err: errForced}
		return
	}
	w.hookErr = k.bounded(&c.self, c.actor.(Passivator).Passivate)
	if w.hookErr == nil || k.logPanic(c.key, w.hookErr) {
		c.actor = nil
	} else {
		k.logger.Warn("an actor could not be passivated", "key", c.key, "error", w.hookErr)
	}
}

// endPassivation books the turn of a cell that was scheduled for passivation, and reports whether
// the cell is gone.
func (s *shard[M, R]) endPassivation(c *cell[M, R], t *turn) bool {
	k := s.kind
	c.leaving = false
	k.residents.leaving.Add(-1)
	k.budget.Give(&s.purse, 1)
	if t.hookErr != nil && s.retiring {
		c.actor = nil
		k.gate.Count(admission.Ends{Lost: 1})
		k.abandon(c.key, "passivate: "+t.hookErr.Error())
	}
	if c.actor != nil || c.mail.Len() > 0 {
		return false
	}
	s.evict(c)
	return true
}
