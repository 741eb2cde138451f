package model

import (
	"context"
	"time"
)

// searchRuns is about how many settings a search tries with every seed.
const searchRuns = 10

// search looks for the smallest stop settings that pass.
type search struct {
	*plan
	policy    Policy
	scenarios []Scenario
	seeds     int
	err       error
}

func (s *search) smallest(ctx context.Context) Smallest {
	stop := s.Stop
	for _, timeout := range []time.Duration{s.Stop.Timeout, s.Stop.Grace} {
		quiet, found := least(timeout, func(quiet time.Duration) bool { return s.passes(ctx, timeout, quiet) })
		if found {
			stop.QuietPeriod = quiet
			break
		}
	}
	timeout, found := least(stop.Grace, func(timeout time.Duration) bool { return s.passes(ctx, timeout, stop.QuietPeriod) })
	if !found {
		return Smallest{Policy: s.policy.Name}
	}
	return Smallest{Policy: s.policy.Name, Found: true, Timeout: timeout, QuietPeriod: stop.QuietPeriod}
}

func (s *search) passes(ctx context.Context, timeout, quiet time.Duration) bool {
	stop := s.Stop
	stop.Timeout, stop.QuietPeriod = max(timeout, 1), max(quiet, noQuietPeriod)
	if s.err != nil || stop.resolve() != nil {
		return false
	}
	for seed := range uint64(s.seeds) {
		for _, scenario := range s.scenarios {
			run := s.newSim(s.policy, scenario, seed+1)
			run.stop = stop
			var result Result
			if result, s.err = run.run(ctx); s.err != nil || len(result.Failures) > 0 {
				return false
			}
		}
	}
	return true
}

// least returns the shortest time up to most that passes, to two digits and in whole milliseconds.
// A setting can be too long as well as too short, so it climbs to the first pass before it bisects.
func least(most time.Duration, passes func(time.Duration) bool) (_ time.Duration, found bool) {
	steps := []time.Duration{0}
	for d, unit := time.Millisecond, time.Millisecond; d < most; d += unit {
		if steps = append(steps, d); d == 100*unit {
			unit *= 10
		}
	}
	steps = append(steps, most)
	const stride = 30
	low, high := -1, 0
	for !passes(steps[high]) {
		if high == len(steps)-1 {
			return 0, false
		}
		low, high = high, min(high+stride, len(steps)-1)
	}
	for high-low > 1 {
		if middle := (low + high) / 2; passes(steps[middle]) {
			high = middle
		} else {
			low = middle
		}
	}
	return steps[high], true
}
