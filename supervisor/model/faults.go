package model

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

var (
	errUnmarked = errors.New("an unmarked error")
	errTimeout  = context.DeadlineExceeded
)

func (f Fault) err() error { return cmp.Or(f.Error, errUnmarked) }

func (f Fault) covers(t time.Duration) bool { return t >= f.At && (f.For == 0 || t < f.At+f.For) }

// End is when the fault is over. For one that lasts, that is long after every run.
func (f Fault) End() time.Duration {
	if f.For == 0 && f.Type != Poison && f.Type != Crash {
		return never
	}
	return f.At + f.For
}

// Heals reports whether there is such a thing as recovering from the fault.
func (f Fault) Heals() bool { return f.Type != Sigterm && f.Type != SlowFlush }

// call is how an attempt goes. That is settled as it begins.
type call struct {
	takes   time.Duration
	err     error
	faulted bool // it meets a dependency in trouble
}

// attempt begins an attempt at a message.
func attempt(faults []Fault, now time.Duration, m *message) call {
	m.attempts++
	c := call{takes: m.service, err: m.poison}
	var blocked time.Duration
	for i := range faults {
		f := &faults[i]
		if !f.covers(now) {
			continue
		}
		switch f.Type {
		case Down:
			c.err = cmp.Or(c.err, f.err())
		case Flaky:
			var dice rand.PCG
			if dice.Seed(m.luck, m.luck*uint64(m.attempts)+uint64(i)); float64(dice.Uint64()>>11)/(1<<53) < f.Share {
				c.err = cmp.Or(c.err, f.err())
			}
		case Hanging:
			blocked = max(blocked, f.End()-now)
		case Slow:
			c.takes += f.Delay
		default:
			continue
		}
		c.faulted = true
	}
	c.takes += blocked
	return c
}

// flushTime is how long a flush that begins now takes.
func flushTime(faults []Fault, now time.Duration) (takes time.Duration) {
	for _, f := range faults {
		if f.Type == SlowFlush && f.covers(now) {
			takes += f.Delay
		}
	}
	return takes
}
