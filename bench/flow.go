package bench

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/supervisor/policy"
)

// Flow is the handler of a load with [Load.Hops] or [Load.Failing], in place of [Setup.Handle].
type Flow struct {
	// Try makes one attempt at a message. After an error it must be tried again, ahead of its key's
	// later messages. Otherwise next, if it has a key, must be sent before the key goes on.
	Try func(Message) (next Keyed, err error)
	// Backoff gives the wait after an error.
	Backoff policy.Backoff
}

func (l Load) flows() bool { return l.Hops > 0 || l.Failing > 0 }

var errFirstAttempt = errors.New("this message fails once")

// course decides which messages fail and where they go next. Each hop has keys of its own, and a key
// hears from one key of the hop before. So every sender's order must survive to the end of a chain.
type course struct {
	ledger  *ledger
	perHop  uint32
	names   []string // of the keys after the first hop's
	failing uint32   // the hashes below it
	failed  []uint32 // by key, the seq of its last message to fail
}

func newCourse(p *plan, g *ledger) *course {
	c := &course{ledger: g, perHop: uint32(p.keys), failing: uint32(p.load.Failing * math.MaxUint32), failed: make([]uint32, len(g.want))}
	for key := p.keys; key < len(g.want); key++ {
		c.names = append(c.names, fmt.Sprintf("%0*d", p.load.KeyLength, key))
	}
	return c
}

func (c *course) try(m Message) (next Keyed, _ error) {
	if (m.seq^m.key<<16)*0x9E3779B1 < c.failing && c.failed[m.key] != m.seq && !c.ledger.aborted.Load() {
		c.failed[m.key] = m.seq
		return next, errFirstAttempt
	}
	if int(m.key) < len(c.names) {
		next = Keyed{Key: c.names[m.key], Message: Message{key: m.key + c.perHop, seq: m.seq, note: m.note}}
		m.note = nil // a timing ends at the last hop
	}
	c.ledger.handle(m)
	return next, nil
}

// pipeline runs a flow on an engine that has no means of its own. A handler sleeps before it tries
// again. Each hop gets a dispatcher, as handlers that send to their own bounded queues can deadlock.
type pipeline struct {
	stages  []Dispatcher
	refused atomic.Pointer[error]
}

func openPipeline(e Engine, setup Setup, flow Flow, hops int) (*pipeline, error) {
	p := new(pipeline)
	var following Dispatcher
	for range hops + 1 {
		setup.Handle = p.handler(flow, following)
		stage, err := e.Open(setup)
		if err != nil {
			return nil, errors.Join(err, p.close())
		}
		p.stages, following = slices.Insert(p.stages, 0, stage), stage
	}
	return p, nil
}

func (p *pipeline) handler(flow Flow, following Dispatcher) func(Message) {
	return func(m Message) {
		next, failure := flow.Try(m)
		for ; failure != nil; next, failure = flow.Try(m) {
			time.Sleep(flow.Backoff.Delay(1, rand.Float64()))
		}
		if next.Key == "" {
			return
		}
		if err := following.Send(next.Key, next.Message); err != nil {
			p.refused.CompareAndSwap(nil, new(err))
		}
	}
}

// close goes from the first hop to the last, so that none is closed while it is being sent to.
func (p *pipeline) close() (err error) {
	for _, stage := range p.stages {
		err = errors.Join(err, stage.Close())
	}
	if refused := p.refused.Load(); refused != nil {
		err = errors.Join(err, fmt.Errorf("a handler's send: %w", *refused))
	}
	return err
}

// openFlow is open for a load that flows.
func (r *rig) openFlow(e Engine, setup Setup) error {
	backoff, err := policy.Backoff{Min: r.load.Backoff}.Resolve()
	if err != nil {
		return err
	}
	flow := Flow{Try: r.course.try, Backoff: backoff}
	if e.OpenFlow != nil {
		setup.Handle, setup.Keys = nil, len(r.ledger.want)
		return r.adopt(e.OpenFlow(setup, flow))
	}
	p, err := openPipeline(e, setup, flow, r.load.Hops)
	if err == nil {
		r.dispatcher, r.closeEngine = p.stages[0], p.close
	}
	return err
}
