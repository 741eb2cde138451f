package actors

import (
	"context"
	"fmt"
	"math"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/supervisor"
)

// hurry gives every key that is backing off, parked or held one last attempt, now.
func (k *Kind[M, R]) hurry(context.Context) error {
	k.eachShard(func(s *shard[M, R]) {
		for c, t := range s.troubled {
			t.last = true
			if c.state == waiting {
				s.resume(c, t)
			}
		}
	})
	return nil
}

func (k *Kind[M, R]) giveLastCall(ctx context.Context) error {
	k.lastCall.Store(true)
	return k.hurry(ctx)
}

// stop passivates every key. Only the rollback of a start-up still has mail to wait for here.
func (k *Kind[M, R]) stop(ctx context.Context) error {
	if !k.started.Load() {
		return k.force(ctx)
	}
	_ = k.giveLastCall(ctx)
	k.eachShard(func(s *shard[M, R]) {
		s.evictIdle(func(*cell[M, R]) bool { return true })
		s.retiring = true
		s.noteIfVacant()
	})
	select {
	case <-k.vacant:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	k.close()
	k.janitor.Wait()
	k.dispatcher.Wait()
	return nil
}

func (s *shard[M, R]) noteIfVacant() {
	if !s.retiring || s.table.size > 0 || s.closed {
		return
	}
	s.close()
	if s.kind.occupied.Add(-1) == 0 {
		close(s.kind.vacant)
	}
}

// force discards the mail. The gate's flag already keeps workers from starting any.
func (k *Kind[M, R]) force(context.Context) error {
	var ends admission.Ends
	var tickets []*ticket[M, R]
	k.eachShard(func(s *shard[M, R]) {
		if !s.closed {
			tickets = s.discard(&ends, tickets)
			s.close()
		}
	})
	for _, t := range tickets {
		t.handBack(supervisor.ErrStopping)
		t.count(&ends, false)
	}
	k.gate.Count(ends)
	k.close() // only now, so that a handler which returns on being cancelled ends nothing
	return nil
}

// discard names and counts what a shard leaves undone. It adds the tickets to those given, for
// the caller to end once the lock is released.
func (s *shard[M, R]) discard(ends *admission.Ends, tickets []*ticket[M, R]) []*ticket[M, R] {
	begun := map[*cell[M, R]]int{} // of a running cell's messages; all but the last are done
	for _, w := range s.workers {
		begun[w.cell] = int(w.begun.Load() - w.before)
	}
	for c := range s.table.all {
		done := 0
		if c.state == running {
			done = max(begun[c]-1, 0)
			s.kind.abandon(c.key, fmt.Sprintf("still running, with %d messages not handled", c.mail.Len()-done))
		} else if c.mail.Len() > 0 {
			s.kind.abandon(c.key, fmt.Sprintf("%d messages not handled", c.mail.Len()))
		}
		if c.unsaved() {
			ends.Lost++
			if c.state != running {
				s.kind.abandon(c.key, "not passivated")
			}
		}
		for i, e := range c.mail.All {
			if e.ticket != nil {
				tickets = append(tickets, e.ticket)
			} else {
				e.ticket.count(ends, i < done)
			}
		}
	}
	s.tally.Release(s.tally.Held(), admission.Ends{})
	return tickets
}

// unsaved reports whether a cell is known to have state that Passivate has not saved. A running
// cell's actor is its worker's, and cannot be looked at.
func (c *cell[M, R]) unsaved() bool {
	if c.state == running {
		return c.leaving
	}
	_, hooked := c.actor.(Passivator)
	return hooked
}

func (s *shard[M, R]) close() {
	for _, t := range s.troubled {
		if t.timer != nil {
			t.timer.Stop()
		}
	}
	for _, line := range s.lines {
		line.Wake(math.MaxInt)
	}
	s.closed, s.table, s.hot, s.first, s.last, s.troubled = true, table[M, R]{}, nil, nil, nil, nil
	s.releaseBuffers()
}

func (k *Kind[M, R]) close() {
	k.cancel()
	k.breaker.close()
	k.budget.Close()
	k.dispatcher.Close()
	k.pids.close()
}
