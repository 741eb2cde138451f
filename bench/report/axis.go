package report

import "math"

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
