package mailbox

import (
	"container/list"
	"context"
	"sync"
)

// Line is a first-come line of goroutines that wait for room. Its owner locks it. The zero value
// is empty.
type Line struct{ waiting list.List }

// Len returns the number of goroutines in line.
func (l *Line) Len() int { return l.waiting.Len() }

// Wait joins the line, unlocks, and sleeps until it is woken or ctx ends. It returns with the lock
// held again. If it was woken it returns nil, even if ctx has ended too, so no wake-up is lost.
func (l *Line) Wait(ctx context.Context, lock sync.Locker) error {
	woken := make(chan struct{})
	place := l.waiting.PushBack(woken)
	lock.Unlock()
	select {
	case <-woken:
	case <-ctx.Done():
	}
	lock.Lock()
	select {
	case <-woken:
		return nil
	default:
		l.waiting.Remove(place)
		return context.Cause(ctx)
	}
}

// Wake wakes the first n in line.
func (l *Line) Wake(n int) {
	for ; n > 0 && l.Len() > 0; n-- {
		close(l.waiting.Remove(l.waiting.Front()).(chan struct{}))
	}
}
