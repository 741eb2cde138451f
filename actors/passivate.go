package actors

import (
	"math"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/shutdown"
)

// evictor returns a visit that passivates the chosen idle keys, unless it is for the stop to do.
func evictor[M, R any](chosen func(*cell[M, R]) bool) func(*shard[M, R]) {
	return func(s *shard[M, R]) {
		if !s.kind.gate.Stopping() {
			s.evictIdle(chosen)
		}
	}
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
		w.setback = &setback{err: shutdown.ErrForced}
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
