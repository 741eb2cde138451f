package actors

import "github.com/lull-go/lull/mailbox"

// table finds a shard's cells by open addressing. Unlike a Go map it takes the hash that chose the
// shard, so a send hashes its key once, and it shrinks.
type table[M, R any] struct {
	slots []slot[M, R] // its length is a power of two, and at least a quarter is empty
	size  int
}

type slot[M, R any] struct {
	hash uint64
	cell *cell[M, R]
}

const smallestTable = 8

func (t *table[M, R]) home(hash uint64) int { return int(hash/mailbox.Shards) & (len(t.slots) - 1) }
func (t *table[M, R]) after(i int) int      { return (i + 1) & (len(t.slots) - 1) }

func (t *table[M, R]) get(hash uint64, key string) *cell[M, R] {
	if t.size == 0 {
		return nil
	}
	for i := t.home(hash); ; i = t.after(i) {
		if s := t.slots[i]; s.cell == nil || s.hash == hash && s.cell.key == key {
			return s.cell
		}
	}
}

// guess is get without a look at any cell, so it can be wrong. The table must not be empty.
func (t *table[M, R]) guess(hash uint64) *cell[M, R] {
	for i := t.home(hash); ; i = t.after(i) {
		if s := t.slots[i]; s.cell == nil || s.hash == hash {
			return s.cell
		}
	}
}

func (t *table[M, R]) add(hash uint64, c *cell[M, R]) {
	if t.size++; t.size*4 > len(t.slots)*3 {
		t.resize(max(2*len(t.slots), smallestTable))
	}
	t.place(slot[M, R]{hash, c})
}

func (t *table[M, R]) remove(hash uint64, c *cell[M, R]) {
	gap := t.home(hash)
	for t.slots[gap].cell != c {
		gap = t.after(gap)
	}
	// Move back each later cell of the run that a search would otherwise no longer reach.
	mask := len(t.slots) - 1
	for i := t.after(gap); t.slots[i].cell != nil; i = t.after(i) {
		if (i-t.home(t.slots[i].hash))&mask >= (i-gap)&mask {
			t.slots[gap], gap = t.slots[i], i
		}
	}
	t.slots[gap] = slot[M, R]{}
	if t.size--; len(t.slots) > smallestTable && t.size*8 < len(t.slots) {
		t.resize(len(t.slots) / 2)
	}
}

// all yields the cells. The table must not change meanwhile.
func (t *table[M, R]) all(yield func(*cell[M, R]) bool) {
	for _, s := range t.slots {
		if s.cell != nil && !yield(s.cell) {
			return
		}
	}
}

func (t *table[M, R]) place(s slot[M, R]) {
	i := t.home(s.hash)
	for t.slots[i].cell != nil {
		i = t.after(i)
	}
	t.slots[i] = s
}

func (t *table[M, R]) resize(slots int) {
	old := t.slots
	t.slots = make([]slot[M, R], slots)
	for _, s := range old {
		if s.cell != nil {
			t.place(s)
		}
	}
}
