package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/lull-go/lull/internal/traffic"
)

// key is a trace's key by name, or a drawn one by number.
type key struct {
	name   string
	number int
}

func (k key) String() string {
	if k.name != "" {
		return k.name
	}
	return strconv.Itoa(k.number)
}

type message struct {
	key         key
	at, service time.Duration
	poison      error
	luck        uint64 // decides which of its attempts a flaky dependency fails
	attempts    int
	durable     bool // its broker still has it
	followed    bool // by a follow-up
	next        *message
}

// arrivals is the load in order. It depends on the seed and the scenario but not on the policy, so
// that policies meet the same traffic.
type arrivals struct {
	*plan
	rng    *rand.Rand
	pick   func() int
	trace  *traffic.Reader // or nil
	poison []poison
	count  int
}

type poison struct {
	Fault
	struck bool
}

func (p *plan) arrivals(faults []Fault, seed uint64) (a *arrivals, err error) {
	a = &arrivals{plan: p, rng: rand.New(rand.NewPCG(seed, 1))}
	for _, f := range faults {
		if f.Type == Poison {
			a.poison = append(a.poison, poison{Fault: f})
		}
	}
	if p.Load.Trace == "" {
		a.pick = p.skew.Picker(a.rng, p.Load.Keys)
		return a, nil
	}
	a.trace, err = traffic.Open(traffic.File{Path: p.Load.Trace, Columns: p.columns})
	return a, err
}

// next overwrites m with the next message. After the last, that one arrives never.
func (a *arrivals) next(m *message) error {
	*m = message{service: a.service.Draw(a.rng), luck: a.rng.Uint64(), durable: a.Load.Source == Broker}
	if a.Load.Rate > 0 {
		m.at = scale(float64(a.count) * float64(time.Second) / a.Load.Rate)
	}
	if a.trace == nil {
		m.key.number = a.pick()
	} else if err := a.read(m); err != nil {
		return err
	}
	a.count++
	m.followed = a.Load.FollowUp.After > 0 && a.rng.Float64() < a.Load.FollowUp.Share
	for i := range a.poison {
		if f := &a.poison[i]; (!f.struck || f.For > 0) && m.at < never && f.covers(m.at) && (f.Key == "" || f.Key == m.key.String()) {
			m.poison, f.struck = f.err(), true
			break
		}
	}
	return nil
}

func (a *arrivals) read(m *message) error {
	row, err := a.trace.Next()
	if errors.Is(err, io.EOF) {
		m.at = never
		return nil
	}
	if m.key.name = row.Key; a.trace.HasTimes {
		m.at = scale(float64(row.At) / a.Load.Speed)
	}
	if a.trace.HasService {
		m.service = row.Service
	}
	return err
}

func scale(nanoseconds float64) time.Duration {
	return time.Duration(min(nanoseconds, float64(never-1)))
}

func (a *arrivals) close() {
	if a != nil && a.trace != nil {
		_ = a.trace.Close() // it was only read
	}
}

// survey reads the trace through, to find its mistakes and its length before any run.
func (p *plan) survey(ctx context.Context) error {
	if p.Load.Trace == "" {
		return nil
	}
	a, err := p.arrivals(nil, 0)
	if err != nil {
		return err
	}
	defer a.close()
	if !a.trace.HasTimes && p.Load.Rate == 0 {
		return fmt.Errorf("trace %s has no times: give the load a rate", p.Load.Trace)
	}
	for m := new(message); ctx.Err() == nil; p.rows++ {
		switch err := a.next(m); {
		case err != nil:
			return err
		case m.at == never || p.Duration > 0 && m.at >= p.Duration:
			return nil
		case m.at > maxTime || p.rows == maxMessages:
			return fmt.Errorf("trace %s is longer than %v or %d rows: give a shorter duration", p.Load.Trace, maxTime, maxMessages)
		}
		p.lastRow = m.at
	}
	return context.Cause(ctx)
}
