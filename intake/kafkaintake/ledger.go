package kafkaintake

import (
	"cmp"
	"math/bits"
	"slices"
)

// ledger says which offsets of a partition are finished: all those below the horizon that are not
// open. An offset that holds no record for a handler is never opened, so gaps need no care.
type ledger struct {
	horizon int64
	open    []word // in order, and none empty
}

// word holds the open offsets among the 64 that begin at index*64.
type word struct {
	index int64
	bits  uint64
}

func (w word) first() int64 { return w.index<<6 + int64(bits.TrailingZeros64(w.bits)) }

func bit(offset int64) uint64 { return 1 << (offset & 63) }

// find returns the place of the first word that is not wholly below an offset, and whether the
// offset falls in it.
func (l *ledger) find(offset int64) (int, bool) {
	if n := len(l.open); n > 0 { // the newest words seldom have a gap between them
		if i := int64(n-1) - (l.open[n-1].index - offset>>6); i >= 0 && i < int64(n) && l.open[i].index == offset>>6 {
			return int(i), true
		}
	}
	return slices.BinarySearchFunc(l.open, offset>>6, func(w word, index int64) int { return cmp.Compare(w.index, index) })
}

// next returns the first unfinished offset at or after from.
func (l *ledger) next(from int64) int64 {
	if from >= l.horizon {
		return from
	}
	i, within := l.find(from)
	if within {
		if rest := l.open[i].bits &^ (bit(from) - 1); rest != 0 {
			return word{l.open[i].index, rest}.first()
		}
		i++
	}
	if i < len(l.open) {
		return l.open[i].first()
	}
	return l.horizon
}

// offset returns what may be committed.
func (l *ledger) offset() int64 { return l.next(0) }

// add opens an offset at or beyond the horizon, and returns how many bytes that adds to the
// encoded words.
func (l *ledger) add(offset int64) (growth int) {
	l.horizon = offset + 1
	previous := offset >> 6
	if n := len(l.open); n > 0 {
		last := &l.open[n-1]
		if previous = last.index; previous == offset>>6 {
			if last.bits |= bit(offset); bits.OnesCount64(last.bits) > bitmapBytes {
				return 0
			}
			return 1
		}
	}
	w := word{offset >> 6, bit(offset)}
	l.open = append(l.open, w)
	return w.size(previous)
}

// finish closes offsets. Those that are not open are ignored.
func (l *ledger) finish(offsets []int64) {
	for _, offset := range offsets {
		if i, within := l.find(offset); within {
			l.open[i].bits &^= bit(offset)
		}
	}
	l.open = slices.DeleteFunc(l.open, func(w word) bool { return w.bits == 0 })
}

// pass records that the log has nothing to handle from one offset up to another. It returns how
// many of those were unfinished.
func (l *ledger) pass(from, to int64) (passed int64) {
	if from = l.next(from); from < min(to, l.horizon) {
		var gone []int64
		for ; from < min(to, l.horizon); from = l.next(from + 1) {
			gone = append(gone, from)
		}
		l.finish(gone)
		passed = int64(len(gone))
	}
	passed += max(to-l.horizon, 0)
	l.horizon = max(l.horizon, to)
	return passed
}
