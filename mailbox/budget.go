package mailbox

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
)

// Budget bounds the messages in all the shards of a dispatcher. A shard draws on it in lots and
// keeps the change, so most sends touch nothing shared. Change that lies in other shards can make
// a sender wait when the budget is seven eighths spent; it is never overspent.
type Budget struct {
	lot, keep int
	refill    int64 // what must be free before waiting senders are woken
	left      atomic.Int64
	awaited   atomic.Bool

	mu     sync.Mutex
	line   Line
	closed bool
}

// Purse is one shard's change. The shard's lock guards it.
type Purse int

// NewBudget returns a budget of limit messages.
func NewBudget(limit int) *Budget {
	keep := limit / 8 / Shards
	b := &Budget{lot: max(keep/2, 1), keep: keep, refill: int64(max(keep/2, 1))}
	b.left.Store(int64(limit))
	return b
}

// Take spends one message. It may overdraw the budget by up to overdraft, and otherwise reports
// false if there is no room.
func (b *Budget) Take(p *Purse, overdraft int) bool {
	if *p > 0 {
		*p--
		return true
	}
	return b.draw(p, overdraft)
}

func (b *Budget) draw(p *Purse, overdraft int) bool {
	for {
		left := b.left.Load()
		if left <= -int64(overdraft) {
			return false
		}
		lot := max(min(left, int64(b.lot)), 1)
		if b.left.CompareAndSwap(left, left-lot) {
			*p += Purse(lot - 1)
			return true
		}
	}
}

// Give returns n messages.
func (b *Budget) Give(p *Purse, n int) {
	if *p += Purse(n); int(*p) > b.keep {
		b.deposit(p)
	}
}

func (b *Budget) deposit(p *Purse) {
	surplus := int(*p) - b.keep/2
	*p -= Purse(surplus)
	if b.left.Add(int64(surplus)) >= b.refill && b.awaited.Load() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.wake(int(b.left.Load()))
	}
}

// Wait sleeps until there may be room, the budget is closed or ctx ends.
func (b *Budget) Wait(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaited.Store(true) // before the look at left, as deposit adds before it looks at awaited
	if b.closed || b.left.Load() > 0 {
		return nil
	}
	return b.line.Wait(ctx, &b.mu)
}

// Rouse wakes every waiting sender to try again.
func (b *Budget) Rouse() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wake(math.MaxInt)
}

// Close wakes every waiting sender, and no sender waits after it.
func (b *Budget) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.wake(math.MaxInt)
}

func (b *Budget) wake(n int) {
	b.line.Wake(n)
	b.awaited.Store(b.line.Len() > 0)
}
