package bench

import (
	"errors"
	"runtime"
	"time"
)

const (
	chunkSize = 256
	// A closed loop times one message in sampleEvery, or more of them to get minSamples. It is
	// prime, so that the samples fall on every place in a batch.
	sampleEvery = 251
	minSamples  = 2000
	// A timer can be a millisecond or two late, so the end of a wait is spent yielding.
	timerSlack = 2 * time.Millisecond
	// late is how long after its time a message counts as sent behind the schedule.
	late = 5 * time.Millisecond
)

var errTooLong = errors.New("the run has more messages than can be numbered: shorten it")

// sender is one goroutine's side of a run.
type sender struct {
	*rig
	seq   uint32
	chunk []Keyed
	notes []note
	reply chan struct{}

	// Of the current round:
	sent, behind int
	worstLag     time.Duration
	_            [64]byte // keeps senders off each other's cache lines
}

// pace is how a round's messages are spaced and timed.
type pace struct {
	// gap is the time between arrivals, in nanoseconds, or 0 in a closed loop.
	gap float64
	// every is how many messages there are to each one timed.
	every int
}

func (s *sender) play(next feed, p pace) error {
	s.sent, s.behind, s.worstLag = 0, 0, 0
	for !s.ledger.aborted.Load() {
		chunk, err := next(s.chunk)
		if err != nil || len(chunk) == 0 {
			return err
		}
		if err := s.number(chunk); err != nil {
			return err
		}
		s.annotate(chunk, p)
		if s.load.Ask {
			err = s.ask(chunk)
		} else {
			err = s.send(chunk, p.gap > 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) number(chunk []Keyed) error {
	seq, step := s.seq, s.ledger.senders+1
	for i := range chunk {
		seq += step
		chunk[i].Message.seq = seq
	}
	if seq < s.seq {
		return errTooLong
	}
	s.seq = seq
	return nil
}

// annotate gives a note to each message that is timed or has a payload.
func (s *sender) annotate(chunk []Keyed, p pace) {
	for i := (p.every - s.sent%p.every) % p.every; i < len(chunk); i += p.every {
		m := &chunk[i].Message
		// An arrival's place is counted in gaps. A trace with times has put its own in the note.
		place := float64((s.sent+i)*len(s.senders) + int(m.seq&s.ledger.senders))
		n := s.noteOf(m)
		if s.recordedRate > 0 {
			place = n.due.Seconds() * s.recordedRate
		}
		n.timed, n.due = true, time.Duration(place*p.gap)
	}
	if s.load.Payload > 0 {
		for i := range chunk {
			s.noteOf(&chunk[i].Message)
		}
	}
}

func (s *sender) noteOf(m *Message) *note {
	if m.note == nil {
		m.note = takeNote(&s.notes)
	}
	return m.note
}

// takeNote allocates notes in blocks, so that they do not show in an engine's allocations.
func takeNote(block *[]note) *note {
	if len(*block) == 0 {
		*block = make([]note, 4096)
	}
	n := &(*block)[0]
	*block = (*block)[1:]
	return n
}

func (s *sender) send(chunk []Keyed, paced bool) error {
	to, batched := s.dispatcher, s.batcher != nil
	for i := range chunk {
		m := &chunk[i]
		if n := m.Message.note; n != nil && !s.prepare(n, paced) {
			return nil
		}
		if !batched {
			if err := to.Send(m.Key, m.Message); err != nil {
				return err
			}
		}
	}
	s.sent += len(chunk)
	if batched {
		return s.batcher.SendAll(chunk)
	}
	return nil
}

func (s *sender) ask(chunk []Keyed) (err error) {
	for i := 0; i < len(chunk) && err == nil && !s.ledger.aborted.Load(); i++ {
		m := &chunk[i]
		if n := m.Message.note; n != nil {
			s.prepare(n, false)
		}
		if s.asker != nil {
			err = s.asker.Ask(m.Key, m.Message)
		} else if err = s.dispatcher.Send(m.Key, m.Message); err == nil {
			<-s.reply
		}
		s.sent++
		s.ledger.endTiming(m.Message)
	}
	return err
}

// prepare readies a message just before it is sent. It returns false if the run was aborted.
func (s *sender) prepare(n *note, paced bool) bool {
	if s.load.Payload > 0 {
		n.payload = make([]byte, s.load.Payload)
	}
	if !n.timed {
		return true
	}
	if !paced {
		n.due = time.Since(s.ledger.began)
		return true
	}
	for !s.ledger.aborted.Load() {
		switch lag := time.Since(s.ledger.began) - n.due; {
		case lag < -timerSlack:
			time.Sleep(min(-lag-timerSlack, 100*time.Millisecond))
		case lag < 0:
			runtime.Gosched()
		default:
			if s.worstLag = max(s.worstLag, lag); lag > late {
				s.behind++
			}
			return true
		}
	}
	return false
}
