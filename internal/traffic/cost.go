package traffic

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

// Cost is a distribution of service times. The zero value is no time at all.
type Cost struct {
	shape string
	a, b  time.Duration
}

// MaxService is the longest service time, drawn or recorded.
const MaxService = time.Hour

// Fixed returns the cost that is always d.
func Fixed(d time.Duration) Cost { return Cost{a: d} }

// UnmarshalText reads "TIME", "exp:MEAN", "uniform:LEAST:MOST" or "lognormal:MEDIAN:P99".
func (c *Cost) UnmarshalText(text []byte) error {
	args := strings.Split(string(text), ":")
	shape := ""
	if len(args) > 1 {
		shape, args = args[0], args[1:]
	}
	if len(args) != map[string]int{"": 1, "exp": 1, "uniform": 2, "lognormal": 2}[shape] {
		return fmt.Errorf("%q is no cost: use 1ms, exp:1ms, uniform:1ms:5ms or lognormal:1ms:20ms", text)
	}
	var times [2]time.Duration
	for i, arg := range args {
		d, err := time.ParseDuration(arg)
		if err != nil || d < 0 || d > MaxService {
			return fmt.Errorf("cost %q: %q is not a time from 0 to %v, such as 5ms", text, arg, MaxService)
		}
		times[i] = d
	}
	if len(args) == 2 && times[1] < times[0] {
		return fmt.Errorf("cost %q: the shorter time comes first", text)
	}
	if shape == "lognormal" && times[0] == 0 {
		return fmt.Errorf("cost %q: the median must be above 0", text)
	}
	*c = Cost{shape, times[0], times[1]}
	return nil
}

func (c Cost) String() string {
	switch c.shape {
	case "":
		return c.a.String()
	case "exp":
		return fmt.Sprintf("exp:%v", c.a)
	}
	return fmt.Sprintf("%s:%v:%v", c.shape, c.a, c.b)
}

// Draw returns one service time.
func (c Cost) Draw(rng *rand.Rand) time.Duration {
	const z99 = 2.3263 // the standard normal's 99th percentile
	a, b := float64(c.a), float64(c.b)
	drawn := a
	switch c.shape {
	case "exp":
		drawn = a * rng.ExpFloat64()
	case "uniform":
		drawn = a + (b-a)*rng.Float64()
	case "lognormal":
		drawn = a * math.Pow(b/a, rng.NormFloat64()/z99)
	}
	return time.Duration(min(drawn, float64(MaxService)))
}
