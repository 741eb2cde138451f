package model

import (
	"container/heap"
	"time"
)

// clock is virtual time. Alarms for the same instant ring in the order in which they were set,
// and an arrival after them.
type clock struct {
	now    time.Duration
	alarms alarms
	serial uint64
	// arrival is the alarm of the next message. It is half of all alarms, so it stays out of the heap.
	arrival alarm
}

type alarm struct {
	at     time.Duration
	serial uint64
	slot   int // its index in the heap plus one, or 0 if it is not set
	ring   func()
}

func (c *clock) set(a *alarm, after time.Duration) {
	c.cancel(a)
	c.serial++
	a.at, a.serial = c.now+after, c.serial
	heap.Push(&c.alarms, a)
}

func (c *clock) cancel(a *alarm) {
	if a.slot > 0 {
		heap.Remove(&c.alarms, a.slot-1)
	}
}

func (c *clock) after(d time.Duration, ring func()) { c.set(&alarm{ring: ring}, d) }

// next returns the time of the next alarm.
func (c *clock) next() time.Duration {
	if len(c.alarms) == 0 {
		return c.arrival.at
	}
	return min(c.alarms[0].at, c.arrival.at)
}

func (c *clock) ring() {
	if len(c.alarms) > 0 && c.alarms[0].at <= c.arrival.at {
		heap.Pop(&c.alarms).(*alarm).ring()
		return
	}
	c.arrival.at = never
	c.arrival.ring()
}

// instant is now as package policy takes it.
func (c *clock) instant() time.Time { return time.Unix(0, int64(c.now)) }

// never is past the end of every run, and safe to add to.
const never time.Duration = 1 << 60

type alarms []*alarm

func (h alarms) Len() int { return len(h) }

func (h alarms) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}

func (h alarms) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i+1, j+1
}

func (h *alarms) Push(a any) {
	*h = append(*h, a.(*alarm))
	a.(*alarm).slot = len(*h)
}

func (h *alarms) Pop() any {
	last := (*h)[len(*h)-1]
	*h, last.slot = (*h)[:len(*h)-1], 0
	return last
}
