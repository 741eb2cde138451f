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
		p, err := newPlan(d.Load)
		if err != nil {
			return Trial{}, err
		}
		trial := Trial{Close: func() error { return p.close() }, Run: func(ctx context.Context, engine string) (Sample, error) {
			e := engines[slices.Index(w.Engines, engine)]
			if p.load.SLO > 0 {
				return p.searchRate(ctx, e)
			}
			return p.run(ctx, e, p.rate)
		}}
		demands, err := p.script(ctx)
		if err == nil && !p.load.flows() {
			trial.Floor, trial.Ceiling, err = p.bounds(demands)
		}
		if err != nil {
			return Trial{}, errors.Join(err, p.close())
		}
		trial.Settings = p.settings
		return trial, nil
	}
	return w
}

// plan is a load made ready to run.
type plan struct {
	load     Load
	settings string
	keys     int
	// warmUp makes every key resident. It is nil if the timed messages are to do that.
	warmUp, timed script
	close         func() error
	// messages is how many are timed, or 0 to fill the load's duration.
	messages int
	rate     float64
	// recordedRate is the mean rate of messages that bring their own times, or else 0.
	recordedRate float64
	// costs is drawn from the load's. No handler takes more than longest.
	costs             []time.Duration
	meanCost, longest time.Duration
}

func newPlan(l Load) (*plan, error) {
	l, err := l.resolve()
	if err != nil {
		return nil, err
	}
	p := &plan{load: l, settings: l.describe(), keys: l.Keys, messages: l.Messages, rate: l.Rate, close: func() error { return nil }}
	rng := seeded()
	for range 1 << costBits {
		cost := l.Cost.Draw(rng)
		p.costs, p.meanCost = append(p.costs, cost), p.meanCost+cost
	}
	p.meanCost >>= costBits
	p.longest = max(l.SlowCost, slices.Max(p.costs)) + l.Backoff
	return p, nil
}

// script makes the traffic, and returns what it asks of each key.
func (p *plan) script(ctx context.Context) ([]demand, error) {
	l := p.load
	if l.Trace.Path != "" {
		return p.record(ctx)
	}
	var timed tapes
	if l.Cold {
		timed, p.messages = eachKeyOnce(l), l.Keys
	} else if timed = drawKeys(l); !l.Skew.Churns() {
		p.warmUp = eachKeyOnce(l)
	}
	p.timed = timed

	demands := make([]demand, l.Keys)
	for _, t := range timed {
		for _, key := range t.keys {
			cost := p.meanCost
			if int(key) < l.SlowKeys {
				cost = l.SlowCost
			}
			demands[key].add(cost)
		}
	}
	return demands, nil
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
		if !errors.Is(err, errStuck) { // Close may not overlap a Send
			err = errors.Join(err, r.closeEngine())
		}
		sample.Faults = Faults{Misordered: r.ledger.misordered.Load(), Overlapped: r.ledger.overlapped.Load(), Lost: r.lost}
	}()

	var resident float64
	if p.warmUp != nil {
		if sample, err = r.round(unprofiled(ctx), p.warmUp, p.keys, 0); err != nil || r.lost > 0 {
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
	sample.Figures[BytesPerKey] = max(0, resident-empty) / float64(len(r.ledger.want))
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
		sample, err := r.round(unprofiled(ctx), r.timed, trial, 0)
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
