package traffic

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FuzzTrace checks that a trace which is accepted keeps the promises of an [Arrival].
func FuzzTrace(f *testing.F) {
	f.Add("key,time,service_ms\na,2026-03-14T09:00:00.250Z,1.5\n\"b,\",2026-03-14 09:00:00,2ms\n", "")
	f.Add("\ufeffTitle\r\nwho;ts;took\r\na;1,5;3\r\n", "key=who,time=ts:s,service=took:us")
	f.Add(`{"key":1,"time_ns":-8e18,"service":"1s"}`+"\n"+`{"key":"b","time_ns":8e18,"service":0}`, "")
	f.Add("\xff\xfek\x00e\x00y\x00\n\x00a\x00", "")
	f.Fuzz(func(t *testing.T, text, columns string) {
		arrivals, err := readAll(t, text, columns)
		require.Equal(t, err == nil, len(arrivals) > 0)
		var last time.Duration
		for _, a := range arrivals {
			require.True(t, a.Key != "" && len(a.Key) <= MaxKeyLength && a.At >= last && a.Service >= 0 && a.Service <= MaxService, a)
			last = a.At
		}
	})
}

// FuzzDistributions checks that a cost or a skew which is accepted prints as itself and draws in range.
func FuzzDistributions(f *testing.F) {
	for _, text := range []string{"1ms", "exp:1h", "uniform:0:5ms", "lognormal:1ns:1h", "zipf:1.3", "hot:1", "churn"} {
		f.Add(text, uint64(1))
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		rng := rand.New(rand.NewPCG(seed, 0))
		if cost, again := new(Cost), new(Cost); cost.UnmarshalText([]byte(text)) == nil {
			require.NoError(t, again.UnmarshalText([]byte(cost.String())))
			require.Equal(t, cost, again)
			require.InDelta(t, MaxService/2, cost.Draw(rng), float64(MaxService/2))
		}
		if skew, again := new(Skew), new(Skew); skew.UnmarshalText([]byte(text)) == nil {
			require.NoError(t, again.UnmarshalText([]byte(skew.String())))
			require.Equal(t, skew, again)
			require.InDelta(t, 5, skew.Picker(rng, 11)(), 5)
		}
	})
}
