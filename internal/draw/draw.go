// Package draw holds what lull's reports share: an SVG canvas, colours, a style sheet and the way
// that numbers are written.
package draw

import (
	_ "embed" // the style sheet
	"fmt"
	"html"
	"html/template"
	"math"
	"strconv"
	"strings"
)

// Style is the style sheet of a page.
//
//go:embed page.css
var Style template.CSS

// The colours.
const (
	Ink   = "#1f2933"
	Muted = "#616e7c"
	Rule  = "#e4e7eb"
	Good  = "#0b7a75"
	Bad   = "#c8402f"
)

// Colour is that of the i-th series. They stay apart for colour-blind readers.
func Colour(i int) string {
	palette := []string{Good, "#e69f00", "#56a4e0", "#9aa5b1", "#cc79a7", "#5b4b9a", "#8c6d31"}
	return palette[i%len(palette)]
}

// Canvas draws SVG. Text is escaped here, and nowhere else is any of it a user's.
type Canvas struct{ body strings.Builder }

// Rect draws a bar.
func (c *Canvas) Rect(x1, x2, middle, height float64, fill string) {
	fmt.Fprintf(&c.body, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="2" fill="%s"/>`+"\n",
		min(x1, x2), middle-height/2, max(math.Abs(x2-x1), 1), height, fill)
}

// Line draws a line.
func (c *Canvas) Line(x1, y1, x2, y2, width float64, stroke string) {
	fmt.Fprintf(&c.body, `<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke-width="%g" stroke="%s"/>`+"\n", x1, y1, x2, y2, width, stroke)
}

// Dot draws a point with a tooltip.
func (c *Canvas) Dot(x, y float64, fill, tip string) {
	fmt.Fprintf(&c.body, `<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"><title>%s</title></circle>`+"\n", x, y, fill, html.EscapeString(tip))
}

// Text is centred on y. Its anchor is "start", "middle" or "end".
func (c *Canvas) Text(x, y float64, anchor, fill, text string) {
	fmt.Fprintf(&c.body, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y+4.5, anchor, fill, html.EscapeString(text))
}

// Area fills the space between a line of points and a base.
func (c *Canvas) Area(points [][2]float64, base float64, fill string) {
	var line strings.Builder
	for _, p := range points {
		fmt.Fprintf(&line, "%.1f,%.1f ", p[0], p[1])
	}
	fmt.Fprintf(&c.body, `<polygon points="%[1]s%.1[2]f,%.1[4]f %.1[3]f,%.1[4]f" fill="%[5]s" opacity=".25"/>`+
		`<polyline points="%[1]s" fill="none" stroke="%[5]s" stroke-width="1.5" stroke-linejoin="round"/>`+"\n",
		line.String(), points[len(points)-1][0], points[0][0], base, fill)
}

// Tip gives a tooltip to whatever draw adds.
func (c *Canvas) Tip(tip string, draw func()) {
	fmt.Fprintf(&c.body, "<g><title>%s</title>", html.EscapeString(tip))
	draw()
	c.body.WriteString("</g>")
}

// Finish returns the drawing.
func (c *Canvas) Finish(width, height float64, title string) template.HTML {
	return template.HTML(fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" `+
		`font-family="system-ui, sans-serif" font-size="13">`+"\n"+`<title>%[3]s</title>`+"\n"+
		`<rect width="100%%" height="100%%" rx="6" fill="#fff"/>`+"\n%[4]s</svg>\n",
		width, height, html.EscapeString(title), c.body.String()))
}

// Scaled writes v in the largest of the units that fits. Each is a thousand of the one before.
func Scaled(v float64, units ...string) string {
	for len(units) > 1 && v >= 999.5 {
		v, units = v/1000, units[1:]
	}
	return Digits(v) + units[0]
}

// Digits rounds to three digits, and to no more than three places.
func Digits(v float64) string {
	scale := 1000.0
	for limit := 1.0; scale > 1 && v >= limit; limit *= 10 {
		scale /= 10
	}
	return strconv.FormatFloat(math.Round(v*scale)/scale, 'f', -1, 64)
}
