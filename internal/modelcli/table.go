package modelcli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lull-go/lull/internal/draw"
	"github.com/lull-go/lull/supervisor/model"
)

func writeTable(out io.Writer, variants []variant) error {
	t := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if seeds := variants[0].Seeds; seeds > 1 {
		fmt.Fprintf(t, "Each figure is the worst of %d seeds.\n\n", seeds)
	}
	for _, v := range variants {
		for _, scenario := range v.model.Scenarios {
			fmt.Fprintf(t, "%s: %s\n", v.title(scenario), describe(scenario.Faults...))
			rows := v.rows(scenario)
			for _, line := range grid(v.model, scenario, rows) {
				fmt.Fprintf(t, "  %s\n", strings.Join(line, "\t"))
			}
			for _, row := range rows {
				for _, reason := range v.reasons(row) {
					fmt.Fprintf(t, "  %s: %s\n", row.Policy, reason)
				}
			}
			fmt.Fprintln(t)
		}
		for _, line := range v.advice() {
			fmt.Fprintf(t, "%s\n\n", line)
		}
	}
	return t.Flush()
}

func (v variant) title(s model.Scenario) string {
	if v.Set == "" {
		return s.Name
	}
	return s.Name + " with " + v.Set
}

func (v variant) rows(s model.Scenario) []model.Row {
	return slices.DeleteFunc(slices.Clone(v.Rows), func(r model.Row) bool { return r.Scenario != s.Name })
}

// grid has a line for each figure, and a column for each policy.
func grid(m model.Model, scenario model.Scenario, rows []model.Row) (lines [][]string) {
	add := func(shown bool, label string, cell func(model.Row) string) {
		line := []string{label}
		for _, row := range rows {
			line = append(line, cell(row))
		}
		if shown {
			lines = append(lines, line)
		}
	}
	count := func(always bool, label string, figure func(model.Row) int) {
		shown := always || slices.ContainsFunc(rows, func(r model.Row) bool { return figure(r) > 0 })
		add(shown, label, func(r model.Row) string { return strconv.Itoa(figure(r)) })
	}
	add(true, "policy", func(r model.Row) string { return r.Policy })
	count(true, "handled", func(r model.Row) int { return r.Handled })
	count(true, "lost", func(r model.Row) int { return r.Lost })
	count(true, "repeated", func(r model.Row) int { return r.Repeated })
	count(false, "handed back", func(r model.Row) int { return r.HandedBack })
	count(false, "skipped", func(r model.Row) int { return r.Skipped })
	count(false, "dead-lettered", func(r model.Row) int { return r.DeadLettered })
	count(true, "healthy dead-lettered", func(r model.Row) int { return r.HealthyDeadLettered })
	count(true, "restarts", func(r model.Row) int { return r.Restarts })
	count(false, "calls on the failing dependency", func(r model.Row) int { return r.FailingCalls })
	count(true, "peak backlog", func(r model.Row) int { return r.PeakBacklog })
	add(len(m.Tree) > 0, "workers' downtime", func(r model.Row) string { return span(r.Downtime) })
	add(slices.ContainsFunc(scenario.Faults, model.Fault.Heals), "time to recover", func(r model.Row) string {
		switch {
		case r.Recovery != model.NotRecovered:
			return span(r.Recovery)
		case r.Outcome != model.Running:
			return "stopped first"
		}
		return "not recovered"
	})
	add(slices.ContainsFunc(rows, func(r model.Row) bool { return r.Outcome != model.Running }), "time to stop", func(r model.Row) string {
		if r.Outcome == model.Running {
			return "still running"
		}
		return fmt.Sprintf("%s, %s", span(r.StopTime), r.Outcome)
	})
	add(true, "expectations", verdict)
	return lines
}

func verdict(r model.Row) string {
	switch {
	case r.FailedSeeds == 0:
		return "met"
	case r.Required:
		return "NOT MET"
	}
	return "not met (not required)"
}

func (v variant) reasons(r model.Row) (reasons []string) {
	for _, failure := range r.Failures {
		if v.Seeds > 1 {
			failure += fmt.Sprintf(" (seed %d; %d of %d seeds fail)", r.Seed, r.FailedSeeds, v.Seeds)
		}
		reasons = append(reasons, failure)
	}
	return reasons
}

func (v variant) advice() (lines []string) {
	for _, s := range v.Smallest {
		line := "no stop timeout within the grace period passes"
		if s.Found {
			line = fmt.Sprintf("the smallest stop settings that pass are timeout %v and quiet period %v", s.Timeout, s.QuietPeriod)
		}
		lines = append(lines, fmt.Sprintf("%s: %s.", v.title(model.Scenario{Name: s.Policy}), line))
	}
	return lines
}

func describe(faults ...model.Fault) string {
	if len(faults) == 0 {
		return "no fault"
	}
	var all []string
	for _, f := range faults {
		text := string(f.Type)
		switch {
		case f.Delay > 0:
			text += fmt.Sprintf(" by %v", f.Delay)
		case f.Share > 0:
			text += fmt.Sprintf(" for %s%% of calls", draw.Digits(100*f.Share))
		case f.Key != "":
			text += " on key " + printable(f.Key)
		case f.Child != "":
			text += " of " + f.Child
		}
		if f.Error != nil {
			text += fmt.Sprintf(" (%s)", printable(f.Error.Error()))
		}
		if f.For > 0 {
			text += fmt.Sprintf(" from %v to %v", f.At, f.At+f.For)
		} else if f.At > 0 {
			text += fmt.Sprintf(" at %v", f.At)
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

// span writes a time to three digits.
func span(d time.Duration) string {
	if d == 0 {
		return "0s"
	}
	return draw.Scaled(d.Seconds()*1e6, "µs", "ms", "s")
}

// printable keeps a trace's keys from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
