// Package mailbox holds the machinery under every actor: queues that cost nothing while they are
// empty, the bounds on them, an elastic dispatcher, and the two-lane mailbox that carries
// lifecycle messages. Services use it through package actors.
package mailbox

import "math/bits"

// Queue is a first-in, first-out ring. An empty queue holds no memory, unless it is used with nil
// [Buffers], when it keeps its ring. The zero value is empty. Its owner locks it.
//
// A reader may take a view with Front, unlock and read while writers push. Items leave only by
// Drop, so one that fails is still at the head.
type Queue[T any] struct {
	ring       []T // its length is a power of two
	head, size uint32
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return int(q.size) }

// Push adds an item at the back. Viewed says that a reader may still hold a view.
func (q *Queue[T]) Push(item T, from *Buffers[T], viewed bool) { *q.Reserve(from, viewed) = item }

// Reserve is Push for a caller who writes the item in place.
func (q *Queue[T]) Reserve(from *Buffers[T], viewed bool) *T {
	if int(q.size) == len(q.ring) {
		q.grow(from, viewed)
	}
	at := int(q.head+q.size) & (len(q.ring) - 1)
	if at%writeAhead == 0 && len(q.ring)-int(q.size) >= writeAhead {
		// The reader's core has these places in its cache. Claiming them together overlaps the
		// misses, which the writer's next unlock would otherwise wait for one at a time.
		clear(q.ring[at : at+writeAhead])
	}
	q.size++
	return &q.ring[at]
}

const writeAhead = 32

// Front returns a view of up to limit items from the head. It is empty only if the queue is.
func (q *Queue[T]) Front(limit int) []T {
	view := q.ring[q.head:]
	return view[:min(len(view), int(q.size), limit)]
}

// Drop removes n items, no more than Front returns, from the head.
func (q *Queue[T]) Drop(n int, to *Buffers[T]) {
	if n == 0 {
		return
	}
	clear(q.ring[q.head:][:n])
	q.head = (q.head + uint32(n)) & uint32(len(q.ring)-1)
	if q.size -= uint32(n); q.size > 0 {
		return
	}
	if q.head = 0; to != nil {
		to.put(q.ring)
		q.ring = nil
	}
}

// All yields the items with their places, head first.
func (q *Queue[T]) All(yield func(int, T) bool) {
	for i := range q.Len() {
		if !yield(i, q.ring[(int(q.head)+i)&(len(q.ring)-1)]) {
			return
		}
	}
}

func (q *Queue[T]) grow(from *Buffers[T], viewed bool) {
	old := q.ring
	if old == nil {
		q.ring = from.get(0)
		return
	}
	q.ring = from.get(classOf(old) + 1)
	copy(q.ring[copy(q.ring, old[q.head:]):], old[:q.head])
	q.head = 0
	if !viewed && from != nil {
		clear(old)
		from.put(old)
	}
}

const (
	smallestRing = 2
	ringClasses  = 7       // rings of 2, 8, 32 … 8,192 items are recycled
	keptPerClass = 1 << 13 // items' worth of spare rings
)

// Buffers recycles the rings of queues that share a lock. The zero value is ready to use.
type Buffers[T any] struct{ spare [ringClasses][][]T }

// Release lets go of the spare rings.
func (b *Buffers[T]) Release() { clear(b.spare[:]) }

func classOf[T any](ring []T) int { return bits.TrailingZeros(uint(len(ring)/smallestRing)) / 2 }

func (b *Buffers[T]) get(class int) []T {
	if b == nil || class >= ringClasses || len(b.spare[class]) == 0 {
		return make([]T, smallestRing<<(2*class))
	}
	spare := b.spare[class]
	last := len(spare) - 1
	ring := spare[last]
	spare[last] = nil
	b.spare[class] = spare[:last]
	return ring
}

func (b *Buffers[T]) put(ring []T) {
	if class := classOf(ring); class < ringClasses && len(b.spare[class])*len(ring) < keptPerClass {
		b.spare[class] = append(b.spare[class], ring)
	}
}
