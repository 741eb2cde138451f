package actors

import "time"

// idleSteps is how often, in one idle timeout, the janitor looks for idle keys.
const idleSteps = 4

// keepHouse is the kind's one background goroutine. It passivates idle keys, reports slow
// handlers, and lets go of workers and buffers that have not been needed.
func (k *Kind[M, R]) keepHouse() {
	const finest = 50 * time.Microsecond
	period := max(min(time.Second, k.cfg.SlowAfter/4), finest)
	rounds := time.NewTicker(period)
	defer rounds.Stop()
	idleness := time.NewTicker(max(k.cfg.IdleTimeout/idleSteps, finest))
	defer idleness.Stop()

	var readings [idleSteps]int64 // of the residents' clock, one for each of the last looks
	for look := 0; ; {
		select {
		case <-k.ctx.Done():
			return
		case now := <-rounds.C:
			k.makeRound(now, period)
		case <-idleness.C:
			oldest := &readings[look%idleSteps]
			k.eachShard(evictor(func(c *cell[M, R]) bool { return c.usedAt < *oldest }))
			*oldest = k.residents.clock.Add(1)
			look++
		}
	}
}

func (k *Kind[M, R]) makeRound(now time.Time, lasted time.Duration) {
	k.dispatcher.Trim()
	k.residents.clock.Add(1) // so that recency is known among keys that all stay resident
	k.residents.sweep.Lock()
	k.evictExcess() // keys that were busy at the last arrival may be idle now
	k.residents.sweep.Unlock()

	slow := map[string]time.Duration{}
	k.eachShard(func(s *shard[M, R]) {
		if !s.used {
			s.releaseBuffers()
		}
		s.used, s.hottest = false, s.majority.result(lasted)
		for _, w := range s.workers {
			if begun := w.begun.Load(); begun != w.seen.begun || begun == w.before {
				w.seen = sighting{begun: begun, since: now}
			} else if running := now.Sub(w.seen.since); running >= k.cfg.SlowAfter && !w.seen.reported {
				w.seen.reported = true
				slow[w.cell.key] = running
			}
		}
	})
	for key, running := range slow {
		k.reportSlow(key, running)
	}
}
