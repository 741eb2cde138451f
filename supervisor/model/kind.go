package model

import (
	"maps"
	"slices"

	"github.com/lull-go/lull/supervisor/policy"
)

// turnLength is how many messages a key handles before the next key has its turn.
const turnLength = 256

// kind mirrors the mailboxes and workers of package actors.
type kind struct {
	numbered []*cell
	named    map[string]*cell
	ready    struct{ first, last *cell }
	spare    *message // a list, for reuse

	records, told int // the messages held, from the broker and in memory
	running       int
	troubled      int
	lastCall      bool
}

// cell is one key.
type cell struct {
	key         key
	first, last *message
	length      int
	told        int
	state       cellState
	next        *cell // in the ready line
	alarm       alarm // the end of its call, or of its back-off

	turn    int // messages left in this turn
	call    call
	cutOff  bool    // the call ends by the handler timeout
	past    trouble // as the call began
	trouble *trouble
	record  *policy.History // its restarts, if the policy counts them
	refused bool            // a stop has given up on it
}

type cellState uint8

const (
	idle cellState = iota
	ready
	running
	waiting
)

func (k *kind) held() int { return k.records + k.told }

func (k *kind) find(id key) *cell {
	if id.name != "" {
		return k.named[id.name]
	}
	return k.numbered[id.number]
}

// cells lists the keys in an order that is the same in every run.
func (k *kind) cells() []*cell {
	all := slices.DeleteFunc(slices.Clone(k.numbered), func(c *cell) bool { return c == nil })
	for _, name := range slices.Sorted(maps.Keys(k.named)) {
		all = append(all, k.named[name])
	}
	return all
}

func (s *sim) create(id key) *cell {
	c := &cell{key: id}
	c.alarm.ring = func() {
		if c.state == running {
			s.returned(c)
		} else {
			s.wake(c, false)
		}
	}
	if id.name != "" {
		s.kind.named[id.name] = c
	} else {
		s.kind.numbered[id.number] = c
	}
	return c
}

func (s *sim) hasRoom(m *message) bool {
	if m.durable {
		return s.kind.records < s.Load.MaxRecords
	}
	c := s.kind.find(m.key)
	return s.kind.told < s.Kind.Capacity && (c == nil || c.told < s.Kind.KeyCapacity)
}

// deliver queues a copy of a message, unless a stop has given up on its key.
func (s *sim) deliver(original *message) bool {
	k := &s.kind
	c := k.find(original.key)
	if c == nil {
		c = s.create(original.key)
	}
	if c.refused {
		return false
	}
	m := k.spare
	if m == nil {
		m = new(message)
	}
	k.spare, *m = m.next, *original
	if c.length++; c.first == nil {
		c.first = m
	} else {
		c.last.next = m
	}
	c.last = m
	k.count(c, m, +1)
	s.cancel(&s.root.quiet)
	if c.state == idle {
		k.schedule(c)
	}
	return true
}

func (k *kind) count(c *cell, m *message, n int) {
	if m.durable {
		k.records += n
	} else {
		k.told, c.told = k.told+n, c.told+n
	}
}

// consume takes the head out of a mailbox.
func (s *sim) consume(c *cell) {
	k, m := &s.kind, c.first
	k.count(c, m, -1)
	c.first, c.length = m.next, c.length-1
	m.next, k.spare = k.spare, m
	if c.trouble != nil {
		c.trouble = nil
		k.troubled--
	}
	if k.held() == 0 {
		s.noteIdle()
	}
}

// discard ends a head that has not been dealt with.
func (s *sim) discard(c *cell) {
	if c.first.durable {
		s.HandedBack++
	} else {
		s.Lost++
		s.root.lostMail = true
	}
	s.consume(c)
}

func (k *kind) schedule(c *cell) {
	if c.state = ready; k.ready.first == nil {
		k.ready.first = c
	} else {
		k.ready.last.next = c
	}
	k.ready.last = c
}

// dispatch gives turns to the keys that are ready, as far as the concurrency limit allows.
func (s *sim) dispatch() {
	for k := &s.kind; k.ready.first != nil && k.running < s.Kind.Concurrency; {
		c := k.ready.first
		k.ready.first, c.next = c.next, nil
		if c.turn = min(c.length, turnLength); c.trouble != nil || s.breaker.streak.Open() {
			c.turn = 1
		}
		s.begin(c)
	}
}

// begin starts an attempt at a key's head, if it may have one.
func (s *sim) begin(c *cell) {
	for c.first != nil && (c.refused || c.first.durable && s.root.lastCall) {
		s.discard(c)
	}
	if c.first == nil {
		s.endTurn(c)
		return
	}
	if c.past = (trouble{}); c.trouble != nil {
		c.past = *c.trouble
	}
	if s.breaker.streak.Open() && !c.past.probe && !c.past.last {
		s.setBack(c, setback{history: c.past.history, held: true})
		return
	}
	c.state, c.call = running, attempt(s.faults, s.now, c.first)
	s.kind.running++
	if c.call.faulted {
		s.FailingCalls++
	}
	timeout := s.Kind.HandlerTimeout
	if c.cutOff = timeout > 0 && c.call.takes > timeout; c.cutOff {
		c.call.takes, c.call.err = timeout, errTimeout
	}
	s.set(&c.alarm, c.call.takes)
}

func (s *sim) returned(c *cell) {
	if s.kind.running--; c.call.err != nil {
		s.fail(c)
		return
	}
	s.succeed()
	s.Handled++
	s.Timeline.open().Handled++
	if c.first.followed {
		s.followUp(c.first)
	}
	s.consume(c)
	if c.turn--; c.turn > 0 {
		s.begin(c)
	} else {
		s.endTurn(c)
	}
}

func (s *sim) endTurn(c *cell) {
	if c.first != nil {
		s.kind.schedule(c)
	} else if c.state = idle; c.key.name != "" && c.record == nil && !c.refused {
		delete(s.kind.named, c.key.name) // a trace may have any number of keys
	}
}

// discardAll empties the mailboxes, at a force or a kill.
func (s *sim) discardAll() {
	for _, c := range s.kind.cells() {
		if c.state == running && c.first.durable {
			s.Repeated++
		}
		s.cancel(&c.alarm)
		for c.state = idle; c.first != nil; {
			s.discard(c)
		}
	}
	s.kind.ready.first, s.kind.running = nil, 0
}
