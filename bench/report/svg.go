package report

import (
	"errors"
	"fmt"
	"html/template"
	"io"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/internal/draw"
)

// SVG writes one chart of how many times better or worse than its peer lull was, at each target.
func SVG(w io.Writer, report bench.Report) error {
	chart := ratioChart(report)
	if chart == "" {
		return errors.New("there is no ratio to chart: run a named workload, unaltered, with lull and its peers")
	}
	_, err := io.WriteString(w, string(chart))
	return err
}

// ratio is a verdict turned so that more is better.
type ratio struct {
	workload, versus string
	measured, target float64
	met              bool
}

func ratios(report bench.Report) (all []ratio) {
	for _, r := range report.Results {
		for _, v := range r.Verdicts {
			if v.Peer == "" || v.Measured == 0 {
				continue
			}
			each := ratio{r.Workload, label(v.Metric) + " vs " + v.Peer, v.Measured, v.Bound, v.Met}
			if !v.Metric.IsRate() {
				each.measured, each.target = 1/v.Measured, 1/v.Bound
			}
			all = append(all, each)
		}
	}
	return all
}

func ratioChart(report bench.Report) template.HTML {
	const width, top, pitch, left, right = 860.0, 64.0, 26.0, 320.0, 730.0
	const title = "How many times better lull did than its peer"
	all := ratios(report)
	if len(all) == 0 {
		return ""
	}
	values := []float64{1}
	for _, r := range all {
		values = append(values, r.measured, r.target)
	}
	axis, bottom := newLogAxis(2, left, right, values), top+pitch*float64(len(all))

	var c draw.Canvas
	c.Text(16, 22, "start", draw.Ink, title)
	c.Line(right-44, 14, right-44, 30, 2, draw.Ink)
	c.Text(right, 22, "end", draw.Muted, "target")
	ticks := axis.ticks()
	for i, tick := range ticks {
		c.Line(axis.at(tick), top-4, axis.at(tick), bottom, 1, draw.Rule)
		if len(ticks) <= 10 || i%2 == 0 {
			c.Text(axis.at(tick), top-14, "middle", draw.Muted, draw.Digits(tick)+"×")
		}
	}
	c.Line(axis.at(1), top-4, axis.at(1), bottom, 1, draw.Muted)
	for i, r := range all {
		y, fill := top+pitch*(float64(i)+0.5), draw.Good
		if !r.met {
			fill = draw.Bad
			c.Text(width-16, y, "end", draw.Bad, "missed")
		}
		c.Text(16, y, "start", draw.Ink, r.workload)
		c.Text(130, y, "start", draw.Muted, r.versus)
		c.Rect(axis.at(1), axis.at(r.measured), y, 14, fill)
		c.Line(axis.at(r.target), y-10, axis.at(r.target), y+10, 2, draw.Ink)
		c.Text(right+56, y, "end", draw.Ink, draw.Digits(r.measured)+"×")
	}
	c.Text(16, bottom+20, "start", draw.Muted, fmt.Sprint(report.Machine))
	return c.Finish(width, bottom+40, title)
}
