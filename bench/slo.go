package bench

import (
	"context"
	"fmt"
)

// The search halves the rate up to sloHalvings times, then bisects to within about 3%.
const (
	sloHalvings   = 10
	sloBisections = 5
)

// searchRate returns the run at the highest rate that kept the 99th percentile within the SLO. It
// starts from what the engine does in a closed loop, as no higher rate can last.
func (p *plan) searchRate(ctx context.Context, e Engine) (Sample, error) {
	last, err := p.run(ctx, e, 0)
	var best Sample
	met, missed := 0.0, last.Figures[OpsPerSec]
	for halvings, bisections := 0, 0; halvings < sloHalvings && bisections < sloBisections; {
		if err != nil || last.Faults.Any() {
			return last, err
		}
		if met == 0 {
			halvings++
		} else {
			bisections++
		}
		rate := (met + missed) / 2
		if last, err = p.run(ctx, e, rate); err == nil && last.Figures[P99] <= float64(p.load.SLO) {
			met, best = rate, last
		} else {
			missed = rate
		}
	}
	if err != nil || last.Faults.Any() {
		return last, err
	}
	if met == 0 {
		best = last
		best.Warning = fmt.Sprintf("no rate down to %.0f/s kept p99 within %v", missed, p.load.SLO)
	}
	best.Figures[OpsPerSec] = met
	return best, nil
}
