package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const maxSeeds = 1000

// Report holds every policy against every scenario.
type Report struct {
	// Passed is set if every required policy met every expectation with every seed.
	Passed bool `json:"passed"`
	Seeds  int  `json:"seeds"`
	// Rows go by scenario, and within one by policy.
	Rows []Row `json:"results"`
	// Smallest has an entry for each required policy, if a scenario has a SIGTERM.
	Smallest []Smallest `json:"smallest,omitempty"`
}

// Err returns nil if the report passed. Otherwise it has a line for each expectation that a required
// policy missed with the first seed that failed.
func (r Report) Err() error {
	var missed []error
	for _, row := range r.Rows {
		if !row.Required {
			continue
		}
		for _, failure := range row.Failures {
			missed = append(missed, fmt.Errorf("policy %q in scenario %q, seed %d: %s", row.Policy, row.Scenario, row.Seed, failure))
		}
	}
	return errors.Join(missed...)
}

// Row is one policy in one scenario. Each of its figures is the worst of any seed. The rest is from
// the first seed that failed, or else from seed 1.
type Row struct {
	Result
	Required    bool `json:"required"`
	FailedSeeds int  `json:"failed_seeds"`
}

// Smallest is the shortest quiet period, and with it the shortest stop timeout, with which a policy
// passes every scenario that has a SIGTERM. They leave no margin.
type Smallest struct {
	Policy string `json:"policy"`
	// Found is not set if no timeout within the grace period passes.
	Found       bool          `json:"found"`
	Timeout     time.Duration `json:"timeout_ns"`
	QuietPeriod time.Duration `json:"quiet_period_ns"`
}

// Check runs every policy in every scenario, with the seeds from 1 to seeds. An expectation that is
// not met is no error: see [Report.Err].
func (m Model) Check(ctx context.Context, seeds int) (Report, error) {
	if seeds < 1 || seeds > maxSeeds {
		return Report{}, fmt.Errorf("%d seeds: give from 1 to %d", seeds, maxSeeds)
	}
	p, err := m.prepare(ctx)
	if err != nil {
		return Report{}, err
	}
	var messages float64
	var stops []Scenario
	for _, s := range p.Scenarios {
		runs := len(p.Policies)
		if slices.ContainsFunc(s.Faults, func(f Fault) bool { return f.Type == Sigterm }) {
			stops, runs = append(stops, s), runs+searchRuns*len(p.Require)
		}
		messages += p.messages(s) * float64(runs*seeds)
	}
	if err := affordable(messages); err != nil {
		return Report{}, err
	}

	report := Report{Passed: true, Seeds: seeds}
	for _, scenario := range p.Scenarios {
		for _, named := range p.Policies {
			row, err := p.row(ctx, named, scenario, seeds)
			if err != nil {
				return Report{}, err
			}
			report.Rows = append(report.Rows, row)
			report.Passed = report.Passed && (!row.Required || row.FailedSeeds == 0)
		}
	}
	for _, named := range p.Policies {
		if len(stops) > 0 && slices.Contains(p.Require, named.Name) {
			s := search{plan: p, policy: named, scenarios: stops, seeds: seeds}
			if report.Smallest = append(report.Smallest, s.smallest(ctx)); s.err != nil {
				return Report{}, s.err
			}
		}
	}
	return report, nil
}

func (p *plan) row(ctx context.Context, named Policy, scenario Scenario, seeds int) (Row, error) {
	row := Row{Required: slices.Contains(p.Require, named.Name)}
	for seed := range uint64(seeds) {
		result, err := p.newSim(named, scenario, seed+1).run(ctx)
		if err != nil {
			return Row{}, err
		}
		if seed == 0 {
			row.Result = result
		}
		worst := row.worst(result.Figures)
		if len(result.Failures) > 0 {
			if row.FailedSeeds++; row.FailedSeeds == 1 {
				row.Result = result
			}
		}
		row.Figures = worst
	}
	return row, nil
}
