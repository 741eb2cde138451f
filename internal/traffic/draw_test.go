package traffic

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const draws = 50_000

func TestASkewGivesItsHottestKeyItsShare(t *testing.T) {
	for text, share := range map[string]float64{"uniform": 0.1, "churn": 0.1, "hot:0.9": 0.9, "zipf:1": 0.3414, "zipf:0.5": 0.1992} {
		var s Skew
		require.NoError(t, s.UnmarshalText([]byte(text)))
		require.Equal(t, text, s.String())
		pick := s.Picker(rand.New(rand.NewPCG(1, 1)), 10)
		var counts [10]float64
		for range draws {
			counts[pick()]++
		}
		require.InDelta(t, share, counts[0]/draws, 0.01, text)
	}
}

func TestChurningKeysGoQuiet(t *testing.T) {
	pick := Skew{shape: "churn"}.Picker(rand.New(rand.NewPCG(1, 1)), 10_000)
	for i := range 20_000 {
		require.InDelta(t, i/churnVisits+50, pick(), 51)
	}
}

func TestACostHasItsPercentiles(t *testing.T) {
	for text, want := range map[string][2]float64{"2ms": {2, 2}, "exp:1ms": {0.693, 4.605}, "uniform:1ms:3ms": {2, 2.98}, "lognormal:1ms:20ms": {1, 20}} {
		var c Cost
		require.NoError(t, c.UnmarshalText([]byte(text)))
		require.Equal(t, text, c.String())
		rng, drawn := rand.New(rand.NewPCG(1, 1)), make([]float64, draws)
		for i := range drawn {
			drawn[i] = float64(c.Draw(rng)) / float64(time.Millisecond)
		}
		slices.Sort(drawn)
		require.InEpsilon(t, want[0], drawn[draws/2], 0.05, text)
		require.InEpsilon(t, want[1], drawn[draws*99/100], 0.05, text)
	}
}

func TestNonsenseIsNoSkewOrCost(t *testing.T) {
	for _, text := range []string{"", "5", "-1ms", "hot:2", "zipf:NaN", "churn:1", "exp", "uniform:1ms", "uniform:2ms:1ms", "lognormal:0s:1s"} {
		require.Error(t, new(Skew).UnmarshalText([]byte(text)), text)
		require.Error(t, new(Cost).UnmarshalText([]byte(text)), text)
	}
}
