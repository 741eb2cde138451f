package actors

import "github.com/lull-go/lull/mailbox"

// With many keys, finding a cell is three cache misses in a row, and most of the cost of a send.
// So a plain Tell only drops its message in the shard's inbox. A worker sorts the inbox into cells
// many messages at a time, which lets their misses overlap.
//
// Whoever else needs the cells to be up to date calls sortAll first.

// unsorted is an admitted message that has not reached its cell.
type unsorted[M any] struct {
	hash    uint64
	key     string
	message M
}

const (
	inboxLength = 512
	sortLength  = 128 // messages sorted in one hold of the lock
	cachedTable = 32  // keys in a shard whose cells are likely to be in the cache anyway
)

// drop is the fast path of a plain Tell. It reports false, having done nothing, if anything is out
// of the ordinary: a bad key, a stop, or a bound within reach.
func (k *Kind[M, R]) drop(key string, message M) bool {
	if uint(len(key)-1) >= MaxKeyLength {
		return false
	}
	s, hash := k.locate(key)
	s.mu.Lock()
	// While the whole shard holds less than one key may, no key in it can be full.
	if !s.tally.Unwatched() || s.tally.Held() >= k.cfg.KeyCapacity || s.inbox.Len() >= inboxLength || !k.budget.Take(&s.purse, 0) {
		s.mu.Unlock()
		return false
	}
	s.tally.AdmitUnwatched()
	if c := s.hot; s.hotHash == hash && c != nil && s.inbox.Len() == 0 && c.key == key {
		c.load++
		*s.reserve(c) = envelope[M, R]{message: message}
	} else {
		*s.inbox.Reserve(nil, false) = unsorted[M]{hash, key, message}
	}
	s.unlock()
	return true
}

func (s *shard[M, R]) sortAll() {
	for s.inbox.Len() > 0 {
		s.sort()
	}
}

// sort moves the messages at the head of the inbox to their cells.
func (s *shard[M, R]) sort() {
	mail := s.inbox.Front(sortLength)
	if s.table.size > cachedTable && len(mail) > 1 {
		s.prefetch(mail)
	}
	var previous *cell[M, R]
	for i := range mail {
		m := &mail[i]
		c := s.table.get(m.hash, m.key)
		if c == nil {
			c = s.create(m.hash, m.key)
		}
		c.load++
		*s.reserve(c) = envelope[M, R]{message: m.message}
		if c == previous { // a key that comes twice running is worth a short cut past the inbox
			s.hot, s.hotHash = c, m.hash
		}
		previous = c
	}
	s.inbox.Drop(len(mail), nil)
}

// prefetch reads what sort will need. Go has no prefetch instruction, but the processor overlaps
// loads that do not depend on each other, so each loop follows one link for all the messages.
func (s *shard[M, R]) prefetch(mail []unsorted[M]) {
	var cells [sortLength]*cell[M, R]
	var sum byte
	for i := range mail {
		sum += byte(s.table.slots[s.table.home(mail[i].hash)].hash) + mail[i].key[0]
	}
	for i := range mail {
		cells[i] = s.table.guess(mail[i].hash)
	}
	for _, c := range cells[:len(mail)] {
		if c != nil {
			sum += byte(len(c.key)) + byte(c.usedAt)
		}
	}
	for _, c := range cells[:len(mail)] {
		if c != nil {
			sum += c.key[0]
		}
	}
	s.prefetched = sum
}

// releaseBuffers lets go of the memory that a shard keeps for the next messages.
func (s *shard[M, R]) releaseBuffers() {
	s.buffers.Release()
	if s.inbox.Len() == 0 {
		s.inbox = mailbox.Queue[unsorted[M]]{}
	}
}
