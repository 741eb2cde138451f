package actors

import (
	"strings"
	"sync"
	"unsafe"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/mailbox"
)

// shard holds a share of a kind's keys. Its lock guards the shard and its cells, but for what a
// running cell's worker owns. No code of the user's runs under it.
type shard[M, R any] struct {
	// A send writes the first cache line, and little else.
	mu    sync.Mutex
	inbox mailbox.Queue[unsorted[M]]
	purse mailbox.Purse
	tally admission.Tally

	hot         *cell[M, R] // a cell that sends reach directly, or nil
	hotHash     uint64
	first, last *cell[M, R] // the run queue
	marked      bool        // whether the dispatcher believes that there is work
	used        bool        // since the janitor last came by
	retiring    bool        // a stop passivates each cell that falls idle
	closed      bool        // the cells are gone for good
	prefetched  byte        // keeps the compiler from removing prefetch's loads
	table       table[M, R]

	kind     *Kind[M, R]
	index    int
	workers  []*worker[M, R]          // those serving this shard now
	troubled map[*cell[M, R]]*trouble // cells whose head has failed or is held
	lines    map[string]*mailbox.Line // senders waiting for room, by key
	records  map[*cell[M, R]]*record
	finished int64
	majority majority[M, R]
	hottest  Hot      // the last vote's result
	_        [56]byte // to a whole number of cache lines
	buffers  mailbox.Buffers[envelope[M, R]]
}

// cell is one key: its mailbox and its actor.
type cell[M, R any] struct {
	self
	short   [24]byte // holds a short key, which saves an allocation and a cache miss; never changed
	state   cellState
	leaving bool  // scheduled for passivation; mail that comes first calls that off
	refused bool  // a stop has given up on this key
	batches bool  // the actor is a Batcher; the worker owns this with it
	load    int32 // the messages that count toward capacity
	mail    mailbox.Queue[envelope[M, R]]
	next    *cell[M, R] // in the run queue
	actor   Actor[M, R] // nil before activation; the worker owns it while the cell runs
	usedAt  int64       // on the residents' clock
}

type cellState uint8

const (
	idle    cellState = iota // no mail
	ready                    // in the run queue
	running                  // with a worker
	waiting                  // backing off, parked or held
)

// envelope is a queued message. A plain Tell has no ticket.
type envelope[M, R any] struct {
	message M
	ticket  *ticket[M, R]
}

func (e *envelope[M, R]) asked() bool { return e.ticket != nil && e.ticket.caller != nil }

// counted reports whether the message takes up capacity.
func (e *envelope[M, R]) counted() bool { return e.ticket == nil || e.ticket.parcel == nil }

// unlock tells the dispatcher if the shard has gained work or run out of it, and unlocks.
func (s *shard[M, R]) unlock() {
	if s.marked == (s.inbox.Len() > 0 || s.first != nil) {
		s.mu.Unlock()
		return
	}
	d := s.kind.dispatcher
	if s.marked = !s.marked; !s.marked {
		d.Unmark(s.index)
		s.mu.Unlock()
		return
	}
	d.Mark(s.index)
	s.mu.Unlock()
	d.Wake()
}

// visit calls fn with the shard locked and sorted.
func (s *shard[M, R]) visit(fn func(*shard[M, R])) {
	s.mu.Lock()
	s.sortAll()
	fn(s)
	s.unlock()
}

func (s *shard[M, R]) create(hash uint64, key string) *cell[M, R] {
	c := &cell[M, R]{}
	// The key is copied, as it may be part of a large buffer.
	if c.kind = &s.kind.base; len(key) <= len(c.short) {
		c.key = unsafe.String(&c.short[0], copy(c.short[:], key))
	} else {
		c.key = strings.Clone(key)
	}
	s.table.add(hash, c)
	s.kind.residents.arrive()
	return c
}

func (s *shard[M, R]) remove(c *cell[M, R]) {
	_, hash := s.kind.locate(c.key)
	s.table.remove(hash, c)
	delete(s.records, c)
	if s.hot == c {
		s.hot = nil
	}
	s.kind.residents.count.Add(-1)
}

// reserve returns the place for an admitted message at the back of a cell's mail.
func (s *shard[M, R]) reserve(c *cell[M, R]) *envelope[M, R] {
	if c.state == idle {
		s.schedule(c)
	}
	return c.mail.Reserve(&s.buffers, c.state == running)
}

func (s *shard[M, R]) schedule(c *cell[M, R]) {
	c.state = ready
	if s.first == nil {
		s.first = c
	} else {
		s.last.next = c
	}
	s.last = c
}

// take returns the next cell to run, or nil.
func (s *shard[M, R]) take() *cell[M, R] {
	c := s.first
	if c != nil {
		s.first, c.next, c.state = c.next, nil, running
	}
	return c
}

// freeRoom gives back the capacity of n messages that have left a cell.
func (s *shard[M, R]) freeRoom(c *cell[M, R], n int) {
	c.load -= int32(n)
	s.kind.budget.Give(&s.purse, n)
	if len(s.lines) > 0 {
		if line := s.lines[c.key]; line != nil {
			line.Wake(s.kind.cfg.KeyCapacity - int(c.load))
		}
	}
}
