package report

import (
	"html/template"
	"slices"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/internal/draw"
)

const chartWidth, chartHeight = 480.0, 200.0

// barChart shows each engine's median of a metric, with the range of its runs.
func barChart(r bench.Result, m bench.Metric) template.HTML {
	const left, right = 100.0, chartWidth - 84
	var most float64
	for _, row := range r.Rows {
		most = slices.Max(append(row.Values(m), most))
	}
	if most == 0 {
		return ""
	}
	at := func(v float64) float64 { return left + (right-left)*v/most }
	pitch := min(max(chartHeight/float64(len(r.Rows)), 26), 44)
	var c draw.Canvas
	for i, row := range r.Rows {
		y, median, values := pitch*(float64(i)+0.5), row.Median(m), row.Values(m)
		c.Text(left-10, y, "end", draw.Ink, row.Engine)
		if len(values) == 0 {
			continue
		}
		c.Rect(left, at(median), y, 20, draw.Colour(i))
		c.Line(at(values[0]), y, at(slices.Max(values)), y, 1.5, draw.Ink)
		c.Text(at(slices.Max(values))+8, y, "start", draw.Ink, figure(m, median))
	}
	return c.Finish(chartWidth, pitch*float64(len(r.Rows)), label(m)+" by engine")
}

// lineChart draws a line for each engine over the steps, on a log scale of a metric's unit.
func lineChart(title string, unit bench.Metric, steps []string, rows []bench.Row, value func(engine, step int) float64) template.HTML {
	const left, right, top, bottom = 70.0, chartWidth - 10, 10.0, chartHeight - 28
	var values []float64
	for engine := range rows {
		for step := range steps {
			values = append(values, value(engine, step))
		}
	}
	if slices.Max(values) == 0 {
		return ""
	}
	axis := newLogAxis(10, bottom, top, values)
	at := func(step int) float64 { return left + (right-left)*(float64(step)+0.5)/float64(len(steps)) }

	var c draw.Canvas
	for _, tick := range axis.ticks() {
		c.Line(left, axis.at(tick), right, axis.at(tick), 1, draw.Rule)
		c.Text(left-8, axis.at(tick), "end", draw.Muted, figure(unit, tick))
	}
	for step, name := range steps {
		c.Text(at(step), bottom+16, "middle", draw.Muted, name)
	}
	for engine, row := range slices.Backward(rows) { // the first is drawn on top
		for step := range steps {
			v := value(engine, step)
			if v == 0 {
				continue
			}
			if step > 0 && value(engine, step-1) > 0 {
				c.Line(at(step-1), axis.at(value(engine, step-1)), at(step), axis.at(v), 2, draw.Colour(engine))
			}
			c.Dot(at(step), axis.at(v), draw.Colour(engine), row.Engine+": "+figure(unit, v))
		}
	}
	return c.Finish(chartWidth, chartHeight, title)
}

func latencyChart(r bench.Result) template.HTML {
	percentiles := []bench.Metric{bench.P50, bench.P90, bench.P99, bench.P999, bench.Slowest}
	var steps []string
	for _, m := range percentiles {
		steps = append(steps, label(m))
	}
	return lineChart("latency by percentile", bench.P99, steps, r.Rows, func(engine, step int) float64 {
		return r.Rows[engine].Median(percentiles[step])
	})
}
