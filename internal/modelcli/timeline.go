package modelcli

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"time"

	"github.com/lull-go/lull/internal/draw"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/model"
	"github.com/lull-go/lull/supervisor/policy"
)

const (
	width, left, right = 480.0, 98.0, 432.0
	panelHeight        = 72.0
	lanePitch          = 18.0
	faultShade         = "#c8402f14"
)

// lane is a strip that shows when something happened.
type lane struct {
	name, colour string
	count        func(model.Sample) int
}

func allLanes() []lane {
	decisions := func(d policy.Directive, colour string) lane {
		return lane{string(d), colour, func(s model.Sample) int { return s.Decisions[d] }}
	}
	once := map[bool]int{true: 1}
	return []lane{
		decisions(policy.Retry, draw.Colour(1)), decisions(policy.Restart, draw.Colour(4)), decisions(policy.Park, draw.Colour(6)),
		decisions(policy.Skip, draw.Bad), decisions(policy.DeadLetter, draw.Bad), decisions(policy.Escalate, draw.Ink),
		{"breaker open", draw.Colour(5), func(s model.Sample) int { return once[s.Held] }},
		{"worker down", draw.Colour(3), func(s model.Sample) int { return once[s.Down] }},
	}
}

// scales is what the timelines of one scenario share, so that they can be compared by eye.
type scales struct {
	faults        []model.Fault
	end, stop     time.Duration
	backlog, rate float64
	lanes         []lane
}

func newScales(faults []model.Fault, rows []model.Row) scales {
	s := scales{faults: faults, end: time.Millisecond, backlog: 10, rate: 1}
	var samples []model.Sample
	for _, row := range rows {
		t := row.Timeline
		s.end, s.stop, samples = max(s.end, t.End), max(s.stop, row.StopTime), append(samples, t.Samples...)
		s.backlog, s.rate = slices.Max(append(backlogs(t), s.backlog)), slices.Max(append(rates(t), s.rate))
	}
	s.lanes = slices.DeleteFunc(allLanes(), func(l lane) bool {
		return !slices.ContainsFunc(samples, func(sample model.Sample) bool { return l.count(sample) > 0 })
	})
	s.backlog, s.rate = ceiling(s.backlog), ceiling(s.rate)
	return s
}

func backlogs(t model.Timeline) (values []float64) {
	for _, sample := range t.Samples {
		values = append(values, float64(sample.Backlog))
	}
	return values
}

// rates leaves out a last step that is too short to say anything.
func rates(t model.Timeline) (values []float64) {
	for i, sample := range t.Samples {
		if length := min(t.Step, t.End-t.Step*time.Duration(i)); length > t.Step/2 {
			values = append(values, float64(sample.Handled)/length.Seconds())
		}
	}
	return values
}

// ceiling rounds up to 1, 2 or 5 times a power of ten.
func ceiling(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, factor := range []float64{1, 2, 5} {
		if v <= factor*power {
			return factor * power
		}
	}
	return 10 * power
}

func (s scales) x(t time.Duration) float64 {
	return left + (right-left)*min(t.Seconds()/s.end.Seconds(), 1)
}

func (s scales) timeline(r model.Result) template.HTML {
	var c draw.Canvas
	const top, gap = 26.0, 28.0
	lanesTop := top + 2*panelHeight + gap + 10
	bottom := lanesTop + lanePitch*float64(len(s.lanes))
	s.backdrop(&c, r, top, bottom)
	s.panel(&c, r.Timeline, top, "backlog", backlogs(r.Timeline), s.backlog, draw.Colour(2))
	s.panel(&c, r.Timeline, top+panelHeight+gap, "handled/s", rates(r.Timeline), s.rate, draw.Good)
	for i, l := range s.lanes {
		s.strip(&c, r.Timeline, lanesTop+lanePitch*(float64(i)+0.5), l)
	}
	height := bottom + 28
	if len(r.Phases) > 0 {
		height = s.phases(&c, r, height+8)
	}
	return c.Finish(width, height, fmt.Sprintf("Policy %s in scenario %s", r.Policy, r.Scenario))
}

// backdrop draws the time axis, the faults and the stop.
func (s scales) backdrop(c *draw.Canvas, r model.Result, top, bottom float64) {
	step := time.Duration(ceiling(float64(s.end) / 6))
	for t := time.Duration(0); t <= s.end; t += step {
		c.Line(s.x(t), top, s.x(t), bottom+4, 1, draw.Rule)
		c.Text(s.x(t), bottom+14, "middle", draw.Muted, span(t))
	}
	free := 0.0 // where the labels so far end
	mark := func(at time.Duration, colour, label string) {
		x, room := s.x(at), 7*float64(len(label))
		c.Line(x, top-6, x, bottom, 1, colour)
		if x = min(x, width-room); x >= free {
			c.Text(x, top-14, "start", colour, label)
			free = x + room
		}
	}
	for _, f := range s.faults {
		if !f.Heals() || f.At > s.end {
			continue
		}
		c.Tip(describe(f), func() {
			if f.End() > f.At {
				c.Rect(s.x(f.At), s.x(f.End()), (top+bottom)/2, bottom-top, faultShade)
			}
			mark(f.At, draw.Bad, string(f.Type))
		})
	}
	if len(r.Phases) > 0 {
		c.Rect(s.x(r.StopAt), s.x(r.StopAt+r.StopTime), (top+bottom)/2, bottom-top, draw.Ink+"10")
		mark(r.StopAt, draw.Ink, "stop")
	}
}

func (s scales) panel(c *draw.Canvas, t model.Timeline, top float64, name string, values []float64, most float64, colour string) {
	base := top + panelHeight
	c.Line(left, top, right, top, 1, draw.Rule)
	c.Line(left, base, right, base, 1, draw.Muted)
	c.Text(left-8, top+2, "end", draw.Muted, draw.Scaled(most, "", "k", "M"))
	c.Text(left-8, (top+base)/2, "end", draw.Ink, name)
	c.Text(left-8, base-2, "end", draw.Muted, "0")
	points := make([][2]float64, len(values))
	for i, v := range values {
		points[i] = [2]float64{s.x(min(t.Step*time.Duration(i)+t.Step/2, t.End)), base - panelHeight*v/most}
	}
	if len(points) > 0 {
		c.Tip(fmt.Sprintf("%s: at most %s", name, draw.Digits(slices.Max(values))), func() { c.Area(points, base, colour) })
	}
}

// strip draws a bar for each unbroken run of samples in which the lane has something, and
// at its end the number of decisions.
func (s scales) strip(c *draw.Canvas, t model.Timeline, y float64, l lane) {
	c.Text(left-8, y, "end", draw.Ink, l.name)
	c.Line(left, y, right, y, 1, draw.Rule)
	countable, all := l.count(model.Sample{Held: true, Down: true}) == 0, 0 // a lane of decisions
	for i := 0; i < len(t.Samples); i++ {
		from, total := t.Step*time.Duration(i), 0
		for ; i < len(t.Samples) && l.count(t.Samples[i]) > 0; i++ {
			total += l.count(t.Samples[i])
		}
		if total == 0 {
			continue
		}
		to := min(t.Step*time.Duration(i), t.End)
		tip := fmt.Sprintf("%s from %s to %s", l.name, span(from), span(to))
		if all += total; countable {
			tip = fmt.Sprintf("%d × %s", total, tip)
		}
		c.Tip(tip, func() { c.Rect(s.x(from), max(s.x(to), s.x(from)+2), y, 11, l.colour) })
	}
	if countable {
		c.Text(width-2, y, "end", draw.Muted, draw.Scaled(float64(all), "", "k", "M"))
	}
}

// phases draws the stop on a scale of its own, a phase to a line, and returns where that ends.
func (s scales) phases(c *draw.Canvas, r model.Result, y float64) float64 {
	const end = right - 12
	x := func(t time.Duration) float64 { return left + (end-left)*float64(t)/float64(max(s.stop, 1)) }
	summary, colour := fmt.Sprintf("the stop: %s", r.Outcome), draw.Good
	if r.LastCall {
		summary += ", after a last call"
	}
	if r.Outcome != shutdown.Clean {
		colour = draw.Bad
	}
	c.Text(left, y+6, "start", colour, summary)
	var at time.Duration
	for _, p := range r.Phases {
		y += lanePitch
		c.Text(left-8, y+6, "end", draw.Ink, string(p.Phase))
		c.Rect(x(at), x(at+p.Duration), y+6, 11, colour)
		at += p.Duration
		c.Text(x(at)+6, y+6, "start", draw.Muted, span(p.Duration))
	}
	return y + 22
}
