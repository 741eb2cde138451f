package model

import "fmt"

// source feeds the kind. What waits for room is counted and not stored, so a backlog at the broker
// takes no memory.
type source struct {
	load      *arrivals
	head      message // the next to be sent
	blocked   bool
	ended     bool
	followUps int // on their way

	// A second pass over a trace, which runs ahead to count what has arrived.
	scout   *arrivals
	scouted message
}

// feed sends every message that has arrived and has room.
func (s *sim) feed() {
	for src := &s.source; !src.ended && s.err == nil && src.head.at < s.duration; s.err = src.load.next(&src.head) {
		if src.blocked = false; src.head.at > s.now {
			s.arrival.at = src.head.at
			return
		}
		if !s.admits() {
			s.endSource()
			return
		}
		if src.blocked = !s.hasRoom(&src.head); src.blocked {
			return
		}
		s.deliver(&src.head)
	}
}

func (s *sim) endSource() {
	s.source.ended, s.source.blocked = true, false
	s.arrival.at = never
}

// lag counts the messages that have arrived and wait outside the kind.
func (s *sim) lag() int {
	src := &s.source
	if !src.blocked {
		return 0
	}
	until, sent := min(s.now, s.duration-1), src.load.count-1
	if src.scout == nil {
		return max(int(until.Seconds()*s.Load.Rate)+1-sent, 1)
	}
	for src.scouted.at <= until && s.err == nil {
		s.err = src.scout.next(&src.scouted)
	}
	return src.scout.count - 1 - sent
}

func (s *sim) followUp(first *message) {
	if s.source.followUps++; s.source.followUps > maxHeld {
		s.err = fmt.Errorf("more than %d follow-ups are on their way: shorten their gap", maxHeld)
	}
	m := message{key: first.key, service: first.service, luck: ^first.luck}
	s.after(s.Load.FollowUp.After, func() {
		if s.source.followUps--; !s.admits() || !s.hasRoom(&m) || !s.deliver(&m) {
			s.Lost++
			s.explain("key "+m.key.String(), "a follow-up is refused, and lost")
		}
	})
}
