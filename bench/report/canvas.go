package report

import (
	"fmt"
	"html"
	"html/template"
	"math"
	"strings"
)

const (
	ink   = "#1f2933"
	muted = "#616e7c"
	rule  = "#e4e7eb"
	good  = "#0b7a75"
	bad   = "#c8402f"
)

// colour is that of the i-th engine. They stay apart for colour-blind readers.
func colour(i int) string {
	palette := []string{good, "#e69f00", "#56a4e0", "#9aa5b1", "#cc79a7", "#5b4b9a", "#8c6d31"}
	return palette[i%len(palette)]
}

// canvas draws SVG. Text is escaped here, and nowhere else is any of it a user's.
type canvas struct{ body strings.Builder }

func (c *canvas) rect(x1, x2, middle, height float64, fill string) {
	fmt.Fprintf(&c.body, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="2" fill="%s"/>`+"\n",
		min(x1, x2), middle-height/2, max(math.Abs(x2-x1), 1), height, fill)
}

func (c *canvas) line(x1, y1, x2, y2, width float64, stroke string) {
	fmt.Fprintf(&c.body, `<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke-width="%g" stroke="%s"/>`+"\n", x1, y1, x2, y2, width, stroke)
}

func (c *canvas) dot(x, y float64, fill, tip string) {
	fmt.Fprintf(&c.body, `<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"><title>%s</title></circle>`+"\n", x, y, fill, html.EscapeString(tip))
}

// text is centred on y. Its anchor is "start", "middle" or "end".
func (c *canvas) text(x, y float64, anchor, fill, text string) {
	fmt.Fprintf(&c.body, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y+4.5, anchor, fill, html.EscapeString(text))
}

func (c *canvas) finish(width, height float64, title string) template.HTML {
	return template.HTML(fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" `+
		`font-family="system-ui, sans-serif" font-size="13">`+"\n"+`<title>%[3]s</title>`+"\n"+
		`<rect width="100%%" height="100%%" rx="6" fill="#fff"/>`+"\n%[4]s</svg>\n",
		width, height, html.EscapeString(title), c.body.String()))
}

// logAxis places values between two pixels. It spans whole powers of a base.
type logAxis struct {
	base, low, high float64 // the last two are exponents
	from, to        float64
}

// newLogAxis covers the values that are above 0.
func newLogAxis(base, from, to float64, values []float64) logAxis {
	a := logAxis{base, math.Inf(1), math.Inf(-1), from, to}
	for _, v := range values {
		if v > 0 {
			a.low, a.high = min(a.low, math.Floor(a.log(v))), max(a.high, math.Ceil(a.log(v)))
		}
	}
	if math.IsInf(a.low, 1) {
		a.low = 0
	}
	a.high = max(a.high, a.low+1)
	return a
}

func (a logAxis) log(v float64) float64 { return math.Log2(v) / math.Log2(a.base) }

func (a logAxis) at(v float64) float64 {
	return a.from + (a.to-a.from)*(min(max(a.log(v), a.low), a.high)-a.low)/(a.high-a.low)
}

func (a logAxis) ticks() (values []float64) {
	for e := a.low; e <= a.high; e++ {
		values = append(values, math.Pow(a.base, e))
	}
	return values
}
