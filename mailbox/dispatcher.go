package mailbox

import (
	"context"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Shards is the number of run queues that a [Dispatcher] serves.
const Shards = 256

// Dispatcher runs shards that have work on an elastic set of goroutines.
//
// Its invariant: while any shard is marked, a spare worker is awake and looking for it, unless the
// limit is reached. A spare that is about to run a handler wakes the next spare first. Handlers
// that never block therefore share a few goroutines, and handlers that block get one each.
type Dispatcher struct {
	marks [Shards / 64]struct {
		atomic.Uint64
		_ [56]byte
	}
	wakeable  atomic.Bool // there is no spare, and room for one
	saturated atomic.Bool // every slot is taken
	_         [56]byte

	hire    func(*Worker) (serve func(shard int))
	workers sync.WaitGroup

	mu       sync.Mutex
	limit    int
	active   int // slots taken, the spare's included
	open     bool
	closed   bool
	hasSpare bool
	parked   []*Worker // the most recently parked is last
	unneeded int       // how many of the first parked have slept since the last Trim
	resuming Line      // handlers that want their slot back
	hired    int
}

// Worker is one of a dispatcher's goroutines. Only that goroutine may use it.
type Worker struct {
	d      *Dispatcher
	wake   chan bool // false means exit
	spare  bool
	visits uint
	next   int // the shard at which its next search begins
}

// NewDispatcher returns a dispatcher that runs up to limit workers at once, from Start on. Each
// new worker calls hire for the function with which it serves a marked shard.
func NewDispatcher(limit int, hire func(*Worker) (serve func(shard int))) *Dispatcher {
	return &Dispatcher{limit: limit, hire: hire}
}

// Mark says that a shard has work. Call it under the shard's lock, and Wake after it.
func (d *Dispatcher) Mark(shard int) { d.marks[shard/64].Or(1 << (shard % 64)) }

// Unmark says that a shard has no work. Call it under the shard's lock.
func (d *Dispatcher) Unmark(shard int) { d.marks[shard/64].And(^(1 << (shard % 64))) }

// Wake makes sure that a spare worker is awake.
func (d *Dispatcher) Wake() {
	if d.wakeable.Load() {
		d.change(func() {})
	}
}

// Saturated reports whether every slot is taken. A worker should then leave its shard after each
// mailbox, as no other worker can come for the rest.
func (d *Dispatcher) Saturated() bool { return d.saturated.Load() }

// Start lets workers run.
func (d *Dispatcher) Start() { d.change(func() { d.open = true }) }

// Close ends the parked workers, and the others as they run out of work.
func (d *Dispatcher) Close() {
	d.change(func() {
		d.closed = true
		d.dismiss(len(d.parked))
		d.resuming.Wake(d.resuming.Len())
	})
}

// Wait returns once the workers of a closed dispatcher have ended.
func (d *Dispatcher) Wait() { d.workers.Wait() }

// Trim ends the workers that have not been needed since the last Trim.
func (d *Dispatcher) Trim() {
	d.change(func() {
		d.dismiss(d.unneeded)
		d.unneeded = len(d.parked)
	})
}

// Lend frees the slot of a handler that is about to wait for another.
func (d *Dispatcher) Lend() { d.change(d.vacate) }

// Reclaim takes a lent slot back, ahead of any mailbox. If ctx or patience ends first, the limit is
// exceeded for the rest of the handler, which is better than a deadlock.
func (d *Dispatcher) Reclaim(ctx context.Context, patience time.Duration) {
	d.change(func() {
		if d.active >= d.limit && !d.closed {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			if d.resuming.Wait(ctx, &d.mu) == nil {
				return // the slot was handed over
			}
		}
		d.active++
	})
}

// change runs fn under the lock and then restores the invariant.
func (d *Dispatcher) change(fn func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fn()
	// A sender marks and then reads wakeable; this writes wakeable and then reads the marks. So
	// at least one of the two sees the other.
	if d.publish() && d.find(0) >= 0 {
		d.active++
		d.hasSpare = true
		d.publish()
		d.rouse()
	}
}

func (d *Dispatcher) publish() (wakeable bool) {
	saturated := d.active >= d.limit
	wakeable = d.open && !d.closed && !d.hasSpare && !saturated
	if d.saturated.Load() != saturated {
		d.saturated.Store(saturated)
	}
	if d.wakeable.Load() != wakeable {
		d.wakeable.Store(wakeable)
	}
	return wakeable
}

// vacate gives a slot to the handler that has waited longest for one, or frees it.
func (d *Dispatcher) vacate() {
	if d.resuming.Len() > 0 && d.active <= d.limit {
		d.resuming.Wake(1)
		return
	}
	d.active--
}

func (d *Dispatcher) rouse() {
	if last := len(d.parked) - 1; last >= 0 {
		d.parked[last].wake <- true
		d.parked[last] = nil
		d.parked = d.parked[:last]
		d.unneeded = min(d.unneeded, last)
		return
	}
	d.hired++
	w := &Worker{d: d, wake: make(chan bool, 1), next: d.hired * 101 % Shards} // spread the searches
	d.workers.Go(w.run)
}

func (d *Dispatcher) dismiss(n int) {
	for _, w := range d.parked[:n] {
		w.wake <- false
	}
	d.parked, d.unneeded = slices.Delete(d.parked, 0, n), 0
}

// find returns the first marked shard at or after from, going round, or -1.
func (d *Dispatcher) find(from int) int {
	mask := ^uint64(0) << (from % 64)
	for i := range len(d.marks) + 1 {
		word := (from/64 + i) % len(d.marks)
		if marked := d.marks[word].Load() & mask; marked != 0 {
			return word*64 + bits.TrailingZeros64(marked)
		}
		mask = ^uint64(0)
	}
	return -1
}

// Engage must be called before the worker runs anything that might block.
func (w *Worker) Engage() {
	if w.spare {
		w.spare = false
		w.d.change(func() { w.d.hasSpare = false })
	}
}

// Linger spins for a few microseconds, touching nothing shared, unless a shard is waiting. A worker
// that has caught up with a stream of messages would otherwise fight its sender for every few, or
// park and have to be woken.
func (w *Worker) Linger() {
	if w.d.find(0) >= 0 {
		return
	}
	var spins atomic.Uint32 // a clock would not do: in a synctest bubble it stands still
	for spins.Add(1) < 4096 {
		continue
	}
}

// visitsPerYield makes a busy worker let waiting senders run. One that keeps right behind a sender
// finds a message at a time, and each costs both of them several cache misses.
const visitsPerYield = 8

func (w *Worker) run() {
	serve := w.d.hire(w)
	for awake := true; awake; awake = w.park() {
		w.spare = true
		for shard := w.d.find(w.next); shard >= 0; shard = w.d.find(w.next) {
			serve(shard)
			w.next = (shard + 1) % Shards
			if w.visits++; w.visits%visitsPerYield == 0 {
				runtime.Gosched()
			}
			if w.d.Saturated() && w.d.contested() {
				break
			}
		}
	}
}

func (d *Dispatcher) contested() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.resuming.Len() > 0 || d.active > d.limit
}

// park gives up the worker's slot and sleeps. It reports false if the worker should end.
func (w *Worker) park() bool {
	d := w.d
	d.change(func() {
		if w.spare {
			d.hasSpare = false
		}
		d.vacate()
		if d.closed {
			w.wake <- false
		} else {
			d.parked = append(d.parked, w)
		}
	})
	return <-w.wake
}
