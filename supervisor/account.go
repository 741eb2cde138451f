package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/internal/lifecycle"
)

const maxKeysListed = 1000

// Abandon names, in the stop's report, something that a component leaves unfinished. It does
// nothing once the report is final.
func (r *Root) Abandon(u shutdown.Unfinished) {
	a := &r.account
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.settled:
	case u.Part == shutdown.Key && len(a.report.Unfinished) >= maxKeysListed:
		a.report.Unlisted++
	case u.Part == shutdown.Key || !slices.Contains(a.report.Unfinished, u):
		a.report.Unfinished = append(a.report.Unfinished, u)
	}
}

// account draws up the report of the stop.
type account struct {
	mu           sync.Mutex
	began, since time.Time // the stop, and its present phase
	report       shutdown.Report
	err          error
	prepared     bool // a runtime that never began to prepare has no phases to tell of
	settled      bool
}

func (a *account) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.began = time.Now()
}

func (a *account) lastCall() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.LastCall = true
}

func (a *account) enter(phase shutdown.Phase) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prepared = a.prepared || phase == shutdown.Preparing
	if a.prepared && !a.began.IsZero() && !a.settled {
		a.endPhase()
		a.report.Phases = append(a.report.Phases, shutdown.PhaseTime{Phase: phase})
	}
}

func (a *account) endPhase() {
	now := time.Now()
	if n := len(a.report.Phases); n > 0 {
		a.report.Phases[n-1].Duration = now.Sub(a.since)
	}
	a.since = now
}

func (a *account) settle(result lifecycle.Finish, totals admission.Totals) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endPhase()
	r := &a.report
	r.Outcome, r.Duration, r.LongestGap = result.Outcome, time.Since(a.began), totals.LongestGap
	r.Finished, r.HandedBack, r.Lost = totals.Finished, totals.HandedBack, totals.Lost
	r.Unfinished = slices.Concat(result.Unfinished, r.Unfinished)
	if r.Lost > 0 {
		result.Errs = append(result.Errs, fmt.Errorf("%w: %d in all, named in the report", shutdown.ErrLost, r.Lost))
		if r.Outcome == shutdown.Clean {
			r.Outcome = shutdown.Failed
		}
	}
	a.err, a.settled = errors.Join(result.Errs...), true
}

// result returns a copy, so that no caller can change what the next one sees.
func (a *account) result() (shutdown.Report, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	report := a.report
	report.Phases, report.Unfinished = slices.Clone(report.Phases), slices.Clone(report.Unfinished)
	return report, a.err
}
