package policy

import (
	"math"
	"time"

	"github.com/lull-go/lull/internal/settings"
)

// Backoff is a capped exponential delay. Jitter takes up to a fifth off.
type Backoff struct {
	// Min is the first delay. Default 100 ms.
	Min time.Duration
	// Max caps the delay. Default 10 s, or Min if that is longer.
	Max time.Duration
	// Factor multiplies the delay after each failure. With the defaults, five attempts span about eight
	// seconds: long enough for the breaker to notice an outage in light traffic. Default 4.
	Factor float64
}

// jitter is the largest share of a delay that chance takes off it.
const jitter = 0.2

// Resolve returns b with its defaults filled in, and its mistakes.
func (b Backoff) Resolve() (Backoff, error) {
	var c settings.Check
	settings.Default(&c, "Min", &b.Min, 100*time.Millisecond)
	settings.Default(&c, "Max", &b.Max, max(10*time.Second, b.Min))
	settings.Default(&c, "Factor", &b.Factor, 4)
	c.Require(b.Min <= b.Max, "Min is %v: it must not exceed Max, %v", b.Min, b.Max)
	c.Require(b.Factor >= 1, "Factor is %v: it must be at least 1", b.Factor)
	return b, c.Err()
}

// Delay returns the wait after the given number of failures in a row, counted from 1. Chance is a
// random number in [0, 1). The back-off must have been resolved.
func (b Backoff) Delay(failures int, chance float64) time.Duration {
	delay := min(float64(b.Min)*math.Pow(b.Factor, float64(failures-1)), float64(b.Max))
	return time.Duration(delay * (1 - jitter*chance))
}
