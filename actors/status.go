package actors

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
)

// Stats is a kind's state, and its counts since it started.
type Stats struct {
	// Resident is the number of keys in memory.
	Resident int
	// Queued is the number of messages in mailboxes, the running ones included.
	Queued int
	// Running is the number of handlers that are running.
	Running int
	// Failing is the number of keys that are backing off, parked or held.
	Failing     int
	BreakerOpen bool

	// Finished counts messages handled, rejected, skipped or dead-lettered.
	Finished int64
	// Failures counts failed attempts, but for those whose error went to a caller.
	Failures    int64
	Restarts    int64
	DeadLetters int64
}

type counts struct{ failures, restarts, deadLetters atomic.Int64 }

// Stats takes the same short time however many keys there are.
func (k *Kind[M, R]) Stats() Stats {
	stats := Stats{
		BreakerOpen: k.breaker.open.Load(),
		Failures:    k.counts.failures.Load(), Restarts: k.counts.restarts.Load(), DeadLetters: k.counts.deadLetters.Load(),
	}
	k.eachShard(func(s *shard[M, R]) {
		stats.Resident += s.table.size
		stats.Queued += s.tally.Held()
		stats.Running += len(s.workers)
		stats.Failing += len(s.troubled)
		stats.Finished += s.finished
	})
	return stats
}

// Stuck describes a key that is not getting on.
type Stuck struct {
	Key   string
	State StuckState
	// Since is when its head message first failed or was held, or was seen to be running.
	Since    time.Time
	Attempts int
	// Err is the last failure, or nil if there has been none.
	Err error
	// Source is where the head message came from, or "" if it was sent in process.
	Source string
	Queued int
}

// StuckState says why a key is stuck.
type StuckState string

// The ways of being stuck.
const (
	BackingOff StuckState = "backing off"
	Parked     StuckState = "parked"
	Held       StuckState = "held" // by the breaker
	Slow       StuckState = "slow" // its handler has run past Config.SlowAfter
)

// Stuck returns the limit keys that have been stuck longest, in that order.
func (k *Kind[M, R]) Stuck(limit int) []Stuck {
	type found struct {
		Stuck
		head *ticket[M, R]
	}
	var all []found
	limit = max(limit, 0)
	// Trimming as it goes keeps the work linear, and the memory small, with a million keys stuck.
	trim := func() {
		slices.SortFunc(all, func(a, b found) int { return compareStuck(a.Stuck, b.Stuck) })
		all = all[:min(len(all), limit)]
	}
	trimmed := false
	k.eachShard(func(s *shard[M, R]) {
		note := func(c *cell[M, R], stuck Stuck) {
			if stuck.Key = c.key; limit == 0 || trimmed && compareStuck(stuck, all[limit-1].Stuck) > 0 {
				return
			}
			f := found{Stuck: stuck}
			if f.Queued = c.mail.Len(); f.Queued > 0 {
				f.head = c.mail.Front(1)[0].ticket
			}
			if all = append(all, f); len(all)/2 >= limit {
				trim()
				trimmed = true
			}
		}
		for c, t := range s.troubled {
			stuck := Stuck{State: BackingOff, Since: t.since, Attempts: t.history.Attempts, Err: t.err}
			if t.history.Parked {
				stuck.State = Parked
			} else if t.held {
				stuck.State = Held
			}
			note(c, stuck)
		}
		for _, w := range s.workers {
			if w.seen.reported && w.seen.begun == w.begun.Load() && s.troubled[w.cell] == nil {
				note(w.cell, Stuck{State: Slow, Since: w.seen.since})
			}
		}
	})
	trim()
	stuck := make([]Stuck, len(all))
	for i := range stuck {
		if stuck[i] = all[i].Stuck; all[i].head != nil {
			origin, _ := all[i].head.origin()
			stuck[i].Source = origin.Source
		}
	}
	return stuck
}

func compareStuck(a, b Stuck) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key)) }

// Hot is a key that gets a large share of the messages.
type Hot struct {
	Key string
	// Rate is a lower bound on its messages a second, over the last second or so.
	Rate   float64
	Queued int
}

// Hottest returns up to limit of the busiest keys, busiest first. It finds every key that gets more
// than about one in 250 of the kind's messages, and takes the same time however many there are.
func (k *Kind[M, R]) Hottest(limit int) (hot []Hot) {
	k.eachShard(func(s *shard[M, R]) {
		if h := s.hottest; h.Rate > 0 {
			_, hash := k.locate(h.Key)
			if c := s.table.get(hash, h.Key); c != nil {
				h.Queued = c.mail.Len()
			}
			hot = append(hot, h)
		}
	})
	slices.SortFunc(hot, func(a, b Hot) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(a.Key, b.Key)) })
	return hot[:min(len(hot), max(limit, 0))]
}

// majority finds the cell, if there is one, that has most of a shard's messages (Boyer and Moore's
// vote), at the cost of a comparison a turn.
type majority[M, R any] struct {
	leader *cell[M, R]
	lead   int
	votes  int // the leader's own, since it took the lead
}

func (m *majority[M, R]) vote(c *cell[M, R], votes int) {
	if m.leader == c {
		m.lead += votes
		m.votes += votes
	} else if m.lead -= votes; m.lead < 0 {
		*m = majority[M, R]{c, -m.lead, votes}
	}
}

// result ends a vote that lasted for the given time.
func (m *majority[M, R]) result(lasted time.Duration) (hot Hot) {
	if m.leader != nil {
		hot = Hot{Key: m.leader.key, Rate: float64(m.votes) / lasted.Seconds()}
	}
	*m = majority[M, R]{}
	return hot
}
