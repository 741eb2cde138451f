package bench

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"
)

// Dispatch is a workload that any [Engine] can run.
type Dispatch struct {
	Name, About string
	Load        Load
	// Runs and Targets are those of [Workload].
	Runs    int
	Targets []Target
}

// On returns the workload that runs d on these engines.
func (d Dispatch) On(engines ...Engine) Workload {
	w := Workload{Name: d.Name, About: d.About, Runs: d.Runs, Targets: d.Targets}
	for _, e := range engines {
		w.Engines = append(w.Engines, e.Name)
	}
	w.Prepare = func(ctx context.Context) (Trial, error) {
		p, err := newPlan(ctx, d.Load)
		if err != nil {
			return Trial{}, err
		}
		floor, err := p.plainLoop(ctx)
		return Trial{
			Settings: p.load.describe(),
			Floor:    floor,
			Ceiling:  floor / p.hottest,
			Run: func(ctx context.Context, engine string) (Sample, error) {
				e := engines[slices.Index(w.Engines, engine)]
				if p.load.SLO > 0 {
					return p.searchRate(ctx, e)
				}
				return p.run(ctx, e, p.rate)
			},
		}, err
	}
	return w
}

// plan is a load made ready to run.
type plan struct {
	load Load
	keys int
	// warmUp makes every key resident. It is nil if the timed messages are to do that.
	warmUp, timed script
	// messages is how many are timed, or 0 to fill the load's duration.
	messages int
	rate     float64
	// recorded is set if messages bring their own times, whose mean rate is natural.
	recorded bool
	natural  float64
	// hottest is one key's largest share of handler time, and longest the longest handler.
	hottest float64
	longest time.Duration
}

func newPlan(ctx context.Context, l Load) (*plan, error) {
	l, err := l.resolve()
	if err != nil {
		return nil, err
	}
	p := &plan{load: l, keys: l.Keys, messages: l.Messages, rate: l.Rate, longest: max(l.SlowCost, slices.Max(drawCosts(l.Cost)))}
	if l.Trace.Path != "" {
		return p, p.survey(ctx)
	}
	var timed tapes
	if l.Cold {
		timed, p.messages = eachKeyOnce(l), l.Keys
	} else if timed = drawKeys(l); !l.Skew.Churns() {
		p.warmUp = eachKeyOnce(l)
	}
	p.timed, p.hottest = timed, timed.hottestShare(l)
	return p, nil
}

// run measures a fresh dispatcher once.
func (p *plan) run(ctx context.Context, e Engine, rate float64) (sample Sample, err error) {
	if p.load.Procs > 0 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(p.load.Procs))
	}
	r := newRig(p)
	empty := liveBytes()
	if err := r.open(e); err != nil {
		return Sample{}, err
	}
	defer func() {
		err = errors.Join(err, r.dispatcher.Close())
		sample.Faults = Faults{Misordered: r.ledger.misordered.Load(), Overlapped: r.ledger.overlapped.Load(), Lost: r.lost}
	}()

	var resident float64
	if p.warmUp != nil {
		if sample, err = r.round(ctx, p.warmUp, p.keys, 0); err != nil || r.lost > 0 {
			return sample, err
		}
		resident = r.residentBytes()
	}
	if sample, err = r.timedRound(ctx, rate); err != nil {
		return sample, err
	}
	if p.warmUp == nil {
		resident = r.residentBytes()
	}
	sample.Figures[BytesPerKey] = max(0, resident-empty) / float64(p.keys)
	return sample, nil
}

// timedRound runs the round that counts. Engines differ a thousandfold in speed and some queue
// without bound, so a closed loop's length comes from shorter rounds, not from a deadline.
func (r *rig) timedRound(ctx context.Context, rate float64) (Sample, error) {
	fill := func(rate float64) int { return int(min(max(1, rate*r.load.Duration.Seconds()), maxMessages)) }
	n := r.messages
	if n == 0 && rate > 0 {
		n = fill(rate)
	}
	for trial := len(r.senders); n == 0; {
		sample, err := r.round(ctx, r.timed, trial, 0)
		if err != nil || r.lost > 0 {
			return sample, err
		}
		if full := fill(sample.Figures[OpsPerSec]); full <= 8*trial {
			n = full
			if r.warmUp != nil {
				n = max(n, r.keys)
			}
		} else {
			trial = min(16*trial, full/5)
		}
	}
	return r.round(ctx, r.timed, n, rate)
}

// plainLoop returns the rate at which one goroutine can call the handler, with no dispatcher.
func (p *plan) plainLoop(ctx context.Context) (float64, error) {
	r := newRig(p)
	s, next := r.senders[0], p.timed.feeds(maxMessages, r.ledger.want)[0]
	n := 0
	began := time.Now()
	// Chunks start small, so that slow handlers do not overrun the time by much.
	for ctx.Err() == nil && time.Since(began) < p.load.Duration/4 && n < 1<<22 {
		chunk, err := next(s.chunk[:min(len(s.chunk), 1+n/4)])
		if err == nil {
			err = s.number(chunk)
		}
		if err != nil {
			return 0, err
		}
		if len(chunk) == 0 {
			break
		}
		for i := range chunk {
			m := &chunk[i].Message
			if p.load.Payload > 0 {
				s.prepare(s.noteOf(m), false)
			}
			r.ledger.handle(*m)
		}
		n += len(chunk)
	}
	return float64(n) / max(time.Since(began), 1).Seconds(), ctx.Err()
}
