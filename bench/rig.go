package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// patience is how long an engine may handle nothing, beyond the longest handler, before what it
// still holds counts as lost.
const patience = 5 * time.Second

var (
	errStalled = errors.New("the engine has stopped handling messages")
	errStuck   = errors.New("a send does not return")
)

// rig is one open dispatcher, with its senders and its handler.
type rig struct {
	*plan
	ledger      *ledger
	course      *course // nil unless the load flows
	senders     []*sender
	dispatcher  Dispatcher
	closeEngine func() error
	batcher     BatchSender // nil unless the load is in batches
	asker       Asker
	lost        int64
}

func newRig(p *plan) *rig {
	r := &rig{plan: p, ledger: newLedger(p)}
	if p.load.flows() {
		r.course = newCourse(p, r.ledger)
	}
	for i := range p.load.Senders {
		r.senders = append(r.senders, &sender{rig: r, seq: uint32(i), chunk: make([]Keyed, max(chunkSize, p.load.Batch)), reply: make(chan struct{}, 1)})
	}
	return r
}

func (r *rig) open(e Engine) (err error) {
	setup := Setup{Handle: r.ledger.handle, Keys: r.keys, Tuning: r.load.Tuning}
	if r.load.Ask {
		setup.Handle = r.handleAndReply
	}
	if r.course != nil {
		err = r.openFlow(e, setup)
	} else {
		err = r.adopt(e.Open(setup))
	}
	if err != nil {
		return err
	}
	r.asker, _ = r.dispatcher.(Asker)
	if b, ok := r.dispatcher.(BatchSender); ok && r.load.Batch > 1 {
		r.batcher = b
		for _, s := range r.senders {
			s.chunk = s.chunk[:r.load.Batch]
		}
	}
	return nil
}

func (r *rig) adopt(d Dispatcher, err error) error {
	if err == nil {
		r.dispatcher, r.closeEngine = d, d.Close
	}
	return err
}

func (r *rig) handleAndReply(m Message) {
	r.ledger.handle(m)
	if r.asker == nil {
		signal(r.senders[m.seq&r.ledger.senders].reply)
	}
}

// round sends n messages at a rate, or in a closed loop if that is 0, and times them up to the end
// of the last handler. After a loss the rig is of no further use.
func (r *rig) round(ctx context.Context, from script, n int, rate float64) (Sample, error) {
	p := pace{every: min(sampleEvery, max(1, n/minSamples))}
	if rate > 0 {
		p = pace{gap: float64(time.Second) / rate, every: 1}
	}
	feeds := from.feeds(n, r.ledger.want)
	for hop := range r.load.Hops {
		copy(r.ledger.want[(hop+1)*r.keys:], r.ledger.want[:r.keys])
	}
	before := r.ledger.handled()

	sample, err := Measure(ctx, func() (int, error) { return n, r.play(ctx, feeds, p) })
	if errors.Is(err, errStalled) {
		for _, s := range r.senders {
			r.lost += int64(s.sent * (r.load.Hops + 1))
		}
		r.lost -= r.ledger.handled() - before
		r.lost, err = max(r.lost, 1), nil // a key is short, even if repeats make up the total
	}
	if err != nil {
		return Sample{}, err
	}
	r.ledger.latencies.Drain(sample.Figures)
	if r.load.Payload > 0 {
		sample.Figures[AllocsPerOp] = max(0, sample.Figures[AllocsPerOp]-1)
	}
	sample.Warning = r.lagWarning(n)
	return sample, nil
}

func (r *rig) play(ctx context.Context, feeds []feed, p pace) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.ledger.began = time.Now()
	var group sync.WaitGroup
	for i, s := range r.senders {
		group.Go(func() {
			if err := s.play(feeds[i], p); err != nil {
				cancel(err)
			}
		})
	}
	sent := make(chan struct{})
	go func() {
		group.Wait()
		close(sent)
	}()
	go r.watch(ctx, cancel, sent, p.gap > 0)

	select {
	case <-sent:
		if ctx.Err() == nil && r.ledger.await(ctx.Done()) {
			return nil
		}
	case <-ctx.Done():
	}
	r.ledger.aborted.Store(true)
	for _, s := range r.senders {
		signal(s.reply)
	}
	select {
	case <-sent:
		return context.Cause(ctx)
	case <-time.After(patience + r.longest):
		return errStuck
	}
}

// watch cancels a round in which nothing is being handled. A schedule may have gaps of its own, so
// a paced round is watched only after its last send.
func (r *rig) watch(ctx context.Context, cancel context.CancelCauseFunc, sent <-chan struct{}, paced bool) {
	if paced {
		select {
		case <-sent:
		case <-ctx.Done():
		}
	}
	ticker := time.NewTicker(patience + r.longest)
	defer ticker.Stop()
	for seen := int64(-1); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := r.ledger.handled()
		if now == seen {
			cancel(errStalled)
		}
		seen = now
	}
}

// residentBytes is liveBytes without what the senders have gathered since the rig was made.
func (r *rig) residentBytes() float64 {
	for _, s := range r.senders {
		s.notes = nil
		clear(s.chunk)
	}
	return liveBytes()
}

func (r *rig) lagWarning(n int) string {
	behind, worst := 0, time.Duration(0)
	for _, s := range r.senders {
		behind, worst = behind+s.behind, max(worst, s.worstLag)
	}
	if behind*100 <= n {
		return ""
	}
	return fmt.Sprintf("the generator fell behind: %d%% of messages were sent over %v late, the worst by %v; latency includes that wait",
		behind*100/n, late, worst.Round(time.Millisecond))
}
