package modelcli

import (
	_ "embed" // the page's template
	"html/template"
	"io"

	"github.com/lull-go/lull/internal/draw"
	"github.com/lull-go/lull/supervisor/model"
)

//go:embed page.html
var pageText string

type page struct {
	File     string
	Style    template.CSS
	Passed   bool
	Seeds    int
	Advice   []string
	Sections []section
}

type section struct {
	Title, Faults string
	Grid          [][]string
	Columns       []column
}

type column struct {
	model.Row
	Verdict  string
	Reasons  []string
	Timeline template.HTML
}

// writePage writes one page, which loads nothing and runs no script.
func writePage(w io.Writer, file string, passed bool, variants []variant) error {
	p := page{File: file, Style: draw.Style, Passed: passed, Seeds: variants[0].Seeds}
	for _, v := range variants {
		p.Advice = append(p.Advice, v.advice()...)
		for _, scenario := range v.model.Scenarios {
			rows := v.rows(scenario)
			s := section{Title: v.title(scenario), Faults: describe(scenario.Faults...), Grid: grid(v.model, scenario, rows)}
			shared := newScales(scenario.Faults, rows)
			for _, row := range rows {
				s.Columns = append(s.Columns, column{row, verdict(row), v.reasons(row), shared.timeline(row.Result)})
			}
			p.Sections = append(p.Sections, s)
		}
	}
	return template.Must(template.New("page").Parse(pageText)).Execute(w, p)
}
