package actors

import (
	"slices"
	"sync"
	"sync/atomic"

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
	_       [64]byte

	sweep sync.Mutex // guards the rest
	next  int        // the shard at which the next group begins
	uses  []int64    // kept for the next group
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

// evictExcess passivates keys until the kind is within its bound. If busy keys prevent that, it
// leaves slack, so that one try pays for many arrivals. The caller holds the sweep lock.
func (k *Kind[M, R]) evictExcess() {
	r, limit := &k.residents, int64(k.cfg.MaxResident)
	for left := mailbox.Shards; left > 0 && r.staying() > limit; {
		group := k.nextGroup()
		k.evictOldest(group)
		left -= len(group.shards)
	}
	crowded := limit
	if staying := r.staying(); staying > limit {
		crowded = staying + staying/16
	}
	r.crowded.Store(crowded)
}

// group is the shards among which one eviction chooses. With few keys it is all of them, and the
// choice is exact. With many it is a fair sample, which keeps each eviction short.
type group[M, R any] struct {
	shards  []*shard[M, R]
	staying int
	uses    []int64 // when each idle key was last used
}

const groupKeys = 4096

func (k *Kind[M, R]) nextGroup() (g group[M, R]) {
	r := &k.residents
	g.uses = r.uses[:0]
	for len(g.shards) < mailbox.Shards && g.staying < groupKeys {
		s := &k.shards[r.next]
		g.shards, r.next = append(g.shards, s), (r.next+1)%mailbox.Shards
		s.visit(func(s *shard[M, R]) {
			for c := range s.table.all {
				if !c.leaving {
					g.staying++
				}
				if c.state == idle {
					g.uses = append(g.uses, c.usedAt)
				}
			}
		})
	}
	r.uses = g.uses
	return g
}

// evictOldest takes a group to a sixteenth below its share of the bound.
func (k *Kind[M, R]) evictOldest(g group[M, R]) {
	limit := k.cfg.MaxResident
	excess := min(g.staying-(limit-limit/16)*len(g.shards)/mailbox.Shards, len(g.uses))
	if excess <= 0 {
		return
	}
	slices.Sort(g.uses)
	cutoff := g.uses[excess-1]
	ties := excess - slices.Index(g.uses, cutoff)
	evict := evictor(func(c *cell[M, R]) bool {
		if c.usedAt == cutoff {
			ties--
			return ties >= 0
		}
		return c.usedAt < cutoff
	})
	for _, s := range g.shards {
		s.visit(evict)
	}
}
