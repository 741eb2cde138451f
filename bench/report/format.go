// Package report prints the outcome of a benchmark: as a table, JSON, benchstat's format, a page of
// charts or one SVG chart.
package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/internal/draw"
)

// figure writes a value of a metric to three digits, with its unit.
func figure(m bench.Metric, v float64) string {
	switch {
	case m.IsRate():
		return draw.Scaled(v, "/s", " k/s", " M/s", " G/s")
	case strings.HasSuffix(string(m), "_ns"):
		return draw.Scaled(v, " ns", " µs", " ms", " s")
	case strings.Contains(string(m), "bytes"):
		return draw.Scaled(v, " B", " kB", " MB", " GB")
	}
	return draw.Digits(v)
}

// label is a metric's name for people.
func label(m bench.Metric) string {
	switch m {
	case bench.OpsPerSec:
		return "rate"
	case bench.P999:
		return "p99.9"
	}
	return strings.NewReplacer("_per_sec", "/s", "_per_", "/", "_ns", "", "_", " ").Replace(string(m))
}

var usual = []bench.Metric{bench.OpsPerSec, bench.P50, bench.P90, bench.P99, bench.P999, bench.Slowest, bench.AllocsPerOp, bench.BytesPerKey}

// metrics lists what the rows measured: the usual ones, then the workload's own.
func metrics(rows ...bench.Row) []bench.Metric {
	all := bench.Figures{}
	for _, row := range rows {
		for _, s := range row.Samples {
			maps.Copy(all, s.Figures)
		}
	}
	var list []bench.Metric
	for _, m := range slices.Concat(usual, slices.Sorted(maps.Keys(all))) {
		if _, ok := all[m]; ok {
			list = append(list, m)
			delete(all, m)
		}
	}
	return list
}

// grid lays a result out as text: a heading, then a line for each engine.
func grid(r bench.Result) [][]string {
	shown := slices.DeleteFunc(metrics(r.Rows...), func(m bench.Metric) bool { return m == bench.P90 || m == bench.Slowest })
	heading := []string{"engine"}
	for _, m := range shown {
		heading = append(heading, label(m))
	}
	lines := [][]string{append(heading, "checks")}
	for _, row := range r.Rows {
		line := []string{row.Engine}
		for _, m := range shown {
			runs, cell := len(row.Values(m)), figure(m, row.Median(m))
			if runs == 0 {
				cell = "-"
			} else if runs > 1 && (m == bench.OpsPerSec || m == bench.P99) {
				cell += fmt.Sprintf(" ±%.0f%%", 100*row.Spread(m))
			}
			line = append(line, cell)
		}
		lines = append(lines, append(line, checks(row.Faults())))
	}
	return lines
}

func checks(f bench.Faults) string {
	if !f.Any() {
		return "ok"
	}
	return "FAILED: " + f.String()
}

// remarks is what is printed under a result's rows.
func remarks(r bench.Result) (lines []string) {
	if r.Floor > 0 {
		ceiling := "no key is hot enough to limit an engine"
		if r.Ceiling < 1e9 {
			ceiling = "the hottest key allows at most " + figure(bench.OpsPerSec, r.Ceiling)
		}
		lines = append(lines, fmt.Sprintf("a plain loop over the handler does %s; %s", figure(bench.OpsPerSec, r.Floor), ceiling))
	}
	for _, row := range r.Rows {
		if warning := row.Warning(); warning != "" {
			lines = append(lines, row.Engine+": "+warning)
		}
	}
	return lines
}

func settingsOf(r bench.Result) string {
	return strings.TrimSpace(fmt.Sprintf("%s runs=%d", r.Settings, len(r.Rows[0].Samples)))
}

// verdictLine is a verdict in words.
type verdictLine struct {
	Workload, Target, Measured, Outcome string
}

func verdictLines(report bench.Report) (lines []verdictLine) {
	for _, r := range report.Results {
		for _, v := range r.Verdicts {
			sign := "≤"
			if v.Metric.IsRate() {
				sign = "≥"
			}
			bound, measured := figure(v.Metric, v.Bound), figure(v.Metric, v.Measured)
			if v.Peer != "" {
				bound, measured = draw.Digits(v.Bound)+"× "+v.Peer, draw.Digits(v.Measured)+"×"
			}
			line := verdictLine{r.Workload, fmt.Sprintf("%s %s %s", label(v.Metric), sign, bound), measured, "missed"}
			if v.Met {
				line.Outcome = "met"
			}
			lines = append(lines, line)
		}
	}
	return lines
}
