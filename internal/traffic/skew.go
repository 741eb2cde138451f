package traffic

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Skew says how messages spread over keys. The zero value is uniform.
type Skew struct {
	shape string
	// amount is Zipf's exponent, or the hot key's share.
	amount float64
}

// churnVisits is how many messages a churning key gets, on average, before it goes quiet.
const churnVisits = 4

// UnmarshalText reads "uniform", "zipf[:EXPONENT]", "hot[:SHARE]" or "churn".
func (s *Skew) UnmarshalText(text []byte) error {
	shape, arg, given := strings.Cut(string(text), ":")
	var amount, most float64
	switch {
	case shape == "uniform" && !given:
		shape = ""
	case shape == "churn" && !given:
	case shape == "zipf":
		amount, most = 1, 10
	case shape == "hot":
		amount, most = 0.5, 1
	default:
		return fmt.Errorf("%q is no skew: use uniform, zipf, zipf:1.3, hot, hot:0.9 or churn", text)
	}
	if given {
		amount, _ = strconv.ParseFloat(arg, 64) // what does not parse is out of range
		if inRange := amount > 0 && amount <= most; !inRange {
			return fmt.Errorf("skew %q: %s takes a number above 0 and up to %g", text, shape, most)
		}
	}
	*s = Skew{shape, amount}
	return nil
}

func (s Skew) String() string {
	switch {
	case s.shape == "":
		return "uniform"
	case s.amount == 0:
		return s.shape
	}
	return fmt.Sprintf("%s:%g", s.shape, s.amount)
}

// Churns reports whether keys come and go: a window of a hundredth of them slides through the rest.
func (s Skew) Churns() bool { return s.shape == "churn" }

// Picker returns a function that draws each next key, a number below keys. Key 0 is the hottest.
func (s Skew) Picker(rng *rand.Rand, keys int) func() int {
	switch s.shape {
	case "zipf":
		// The standard library's Zipf refuses exponents up to 1, which is where real traffic lies.
		upTo := make([]float64, keys)
		total := 0.0
		for i := range upTo {
			total += math.Pow(float64(i+1), -s.amount)
			upTo[i] = total
		}
		return func() int {
			key, _ := slices.BinarySearch(upTo, rng.Float64()*total)
			return key
		}
	case "hot":
		return func() int {
			if keys == 1 || rng.Float64() < s.amount {
				return 0
			}
			return 1 + rng.IntN(keys-1)
		}
	case "churn":
		drawn := 0
		return func() int {
			drawn++
			return (drawn/churnVisits + rng.IntN(max(1, keys/100))) % keys
		}
	}
	return func() int { return rng.IntN(keys) }
}
