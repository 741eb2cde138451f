package bench

import (
	"cmp"
	"slices"
	"strings"
)

// Result is the outcome of one workload.
type Result struct {
	Workload, About, Settings string
	// Floor and Ceiling are those of [Trial].
	Floor, Ceiling float64
	Rows           []Row
	// Verdicts leaves out a target whose engines did not all run.
	Verdicts []Verdict
}

// Row holds one engine's runs.
type Row struct {
	Engine  string
	Samples []Sample
}

// Values returns a figure of every run that has it, in rising order.
func (r Row) Values(m Metric) []float64 {
	var values []float64
	for _, s := range r.Samples {
		if v, ok := s.Figures[m]; ok {
			values = append(values, v)
		}
	}
	slices.Sort(values)
	return values
}

// Median returns a figure's median over the runs, or 0 if none has it.
func (r Row) Median(m Metric) float64 {
	v := r.Values(m)
	if len(v) == 0 {
		return 0
	}
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

// Spread returns half of a figure's range over the runs, as a fraction of its median.
func (r Row) Spread(m Metric) float64 {
	median := r.Median(m)
	if median == 0 {
		return 0
	}
	v := r.Values(m)
	return (v[len(v)-1] - v[0]) / 2 / median
}

// Faults returns the sum over the runs.
func (r Row) Faults() (sum Faults) {
	for _, s := range r.Samples {
		f := s.Faults
		sum = Faults{sum.Misordered + f.Misordered, sum.Overlapped + f.Overlapped, sum.Lost + f.Lost}
	}
	return sum
}

// Warning returns the first warning of any run.
func (r Row) Warning() (first string) {
	for _, s := range r.Samples {
		first = cmp.Or(first, s.Warning)
	}
	return first
}

// IsRate reports whether more of the metric is better.
func (m Metric) IsRate() bool { return strings.HasSuffix(string(m), "_per_sec") }

// Target is what lull should reach: at least Bound for a rate, and at most Bound for anything else.
type Target struct {
	Metric Metric
	// Peers makes Bound a multiple of the best of their figures. With none it is a plain figure.
	Peers []string
	Bound float64
}

// Verdict is a target beside what was measured. An engine with a fault meets none.
type Verdict struct {
	Target
	// Peer is the best of the peers.
	Peer string
	// Measured is lull's figure, divided by the peer's if there is one.
	Measured float64
	Met      bool
}

func (t Target) judge(rows []Row) (v Verdict, judged bool) {
	find := func(engine string) (Row, bool) {
		i := slices.IndexFunc(rows, func(r Row) bool { return r.Engine == engine && len(r.Values(t.Metric)) > 0 })
		if i < 0 {
			return Row{}, false
		}
		return rows[i], true
	}
	asGood := func(a, b float64) bool { return a == b || (a > b) == t.Metric.IsRate() }

	own, ok := find(Lull)
	if !ok {
		return v, false
	}
	v.Target = t
	best := 1.0
	for _, name := range t.Peers {
		peer, ok := find(name)
		if !ok {
			return v, false
		}
		if figure := peer.Median(t.Metric); v.Peer == "" || asGood(figure, best) {
			v.Peer, best = name, figure
		}
	}
	if best == 0 {
		return v, false
	}
	v.Measured = own.Median(t.Metric) / best
	v.Met = asGood(v.Measured, t.Bound) && !own.Faults().Any()
	return v, true
}
