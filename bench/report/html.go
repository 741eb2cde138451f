package report

import (
	_ "embed" // the page's template
	"html/template"
	"io"
	"strings"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/internal/draw"
)

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{"colour": draw.Colour, "style": func() template.CSS { return draw.Style }}).Parse(pageText))

type page struct {
	bench.Report
	Ratios   template.HTML
	Verdicts []verdictLine
	Sections []section
}

type section struct {
	Title, About, Settings string
	Rows                   []bench.Row
	Charts                 []chart
	Grid                   [][]string
	Remarks                []string
}

type chart struct {
	Caption string
	SVG     template.HTML
}

// HTML writes one page of charts and tables, which loads nothing and runs no script.
func HTML(w io.Writer, report bench.Report) error {
	p := page{Report: report, Ratios: ratioChart(report), Verdicts: verdictLines(report), Sections: sweeps(report.Results)}
	for _, r := range report.Results {
		first := bench.OpsPerSec
		if measured := metrics(r.Rows...); len(measured) > 0 {
			first = measured[0]
		}
		p.Sections = append(p.Sections, section{
			Rows: r.Rows, Title: r.Workload, About: r.About, Settings: settingsOf(r), Grid: grid(r), Remarks: remarks(r),
			Charts: []chart{{label(first) + ": the median, and the range of the runs", barChart(r, first)}, {"latency, on a log scale", latencyChart(r)}},
		})
	}
	return pageTemplate.Execute(w, p)
}

// sweeps returns a section for each run of results that are named NAME/SETTING=VALUE.
func sweeps(results []bench.Result) (sections []section) {
	for len(results) > 0 {
		name, _, _ := strings.Cut(results[0].Workload, "=")
		var values []string
		for _, r := range results {
			value, ok := strings.CutPrefix(r.Workload, name+"=")
			if !ok || len(r.Rows) != len(results[0].Rows) {
				break
			}
			values = append(values, value)
		}
		if len(values) > 1 {
			s := section{Title: strings.Replace(name, "/", ", by ", 1), Rows: results[0].Rows}
			for _, m := range []bench.Metric{bench.OpsPerSec, bench.P99} {
				s.Charts = append(s.Charts, chart{label(m) + ", on a log scale", lineChart(label(m), m, values, s.Rows, func(engine, step int) float64 {
					return results[step].Rows[engine].Median(m)
				})})
			}
			sections = append(sections, s)
		}
		results = results[max(1, len(values)):]
	}
	return sections
}
