// Package bench compares ways of handling messages in order per key. It alternates engines on the
// same traffic, checks each run for reordering, overlap and loss, and reports medians.
//
// To measure your own design, implement [Dispatcher] and pass it to package cli, which gives your
// program the whole of `lull bench`. Package engines holds lull and its peers, and package report
// prints results.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
)

// Options says how workloads are run. The zero value is the defaults.
type Options struct {
	// Engines keeps only the engines named. Default all.
	Engines []string
	// Runs is how many times each engine runs. Default [Workload.Runs].
	Runs int
	// CPUProfile gets a profile of the timed parts of all runs, tagged by "workload" and "engine".
	CPUProfile io.Writer
	// Progress is called before each run, with the number done and the number in all.
	Progress func(done, total int, workload, engine string)
}

// Report is the outcome of [Run].
type Report struct {
	Machine Machine
	Results []Result
	// Skipped says which workloads could not run here, and why.
	Skipped []string
}

// Run runs the workloads in turn. Within one, engines alternate and each run starts from a clean
// heap. After an error the report holds the workloads that were finished.
func Run(ctx context.Context, opts Options, workloads ...Workload) (report Report, err error) {
	report.Machine = thisMachine()
	workloads, total, err := opts.choose(workloads)
	if err != nil {
		return report, err
	}
	var profiler profiler
	if opts.CPUProfile != nil {
		ctx = context.WithValue(ctx, profilerKey{}, &profiler)
		defer func() { err = errors.Join(err, profiler.write(opts.CPUProfile)) }()
	}
	done := 0
	for _, w := range workloads {
		result, err := w.run(ctx, func(engine string) {
			profiler.labels = map[string][]string{"workload": {w.Name}, "engine": {engine}}
			if opts.Progress != nil {
				opts.Progress(done, total, w.Name, engine)
			}
			done++
		})
		switch {
		case errors.Is(err, ErrSkipped):
			report.Skipped = append(report.Skipped, fmt.Sprintf("%s: %v", w.Name, err))
			total -= w.Runs * len(w.Engines)
		case err != nil:
			return report, fmt.Errorf("%s: %w", w.Name, err)
		default:
			report.Results = append(report.Results, result)
		}
	}
	return report, nil
}

// choose applies the options to the workloads, and counts their runs.
func (o Options) choose(all []Workload) (chosen []Workload, runs int, _ error) {
	if o.Runs < 0 {
		return nil, 0, fmt.Errorf("runs is %d: it must not be negative", o.Runs)
	}
	var known []string
	for _, w := range all {
		if len(slices.Compact(slices.Sorted(slices.Values(w.Engines)))) < len(w.Engines) {
			return nil, 0, fmt.Errorf("%s: two of the engines %q have one name", w.Name, w.Engines)
		}
		known = append(known, w.Engines...)
		w.Runs = cmp.Or(o.Runs, w.Runs, 5)
		w.Engines = slices.DeleteFunc(slices.Clone(w.Engines), func(name string) bool {
			return len(o.Engines) > 0 && !slices.Contains(o.Engines, name)
		})
		if len(w.Engines) > 0 {
			chosen, runs = append(chosen, w), runs+w.Runs*len(w.Engines)
		}
	}
	slices.Sort(known)
	for _, name := range o.Engines {
		if !slices.Contains(known, name) {
			return nil, 0, fmt.Errorf("there is no engine %q: choose from %q", name, slices.Compact(known))
		}
	}
	return chosen, runs, nil
}

func (w Workload) run(ctx context.Context, starting func(engine string)) (result Result, err error) {
	trial, err := w.Prepare(ctx)
	if err != nil {
		return result, err
	}
	if trial.Close != nil {
		defer func() { err = errors.Join(err, trial.Close()) }()
	}
	rows := make([]Row, len(w.Engines))
	for run := range w.Runs {
		for turn := range rows {
			i := (run + turn) % len(rows) // each goes first in turn
			engine := w.Engines[i]
			starting(engine)
			runtime.GC() // a sync.Pool empties only at the second collection
			debug.FreeOSMemory()
			sample, err := trial.Run(ctx, engine)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return result, fmt.Errorf("%s: %w", engine, err)
			}
			rows[i] = Row{engine, append(rows[i].Samples, sample)}
		}
	}
	result = Result{Workload: w.Name, About: w.About, Settings: trial.Settings, Floor: trial.Floor, Ceiling: trial.Ceiling, Rows: rows}
	for _, t := range w.Targets {
		if v, ok := t.judge(rows); ok {
			result.Verdicts = append(result.Verdicts, v)
		}
	}
	return result, nil
}
