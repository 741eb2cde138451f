package engines_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/engines"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryEngineKeepsOrderAndLosesNothing(t *testing.T) {
	for name, load := range map[string]bench.Load{
		"one key":   {Keys: 1, Senders: 5},
		"many keys": {Keys: 4100, Tuning: bench.Tuning{MaxResident: 100, Lanes: 3, Buffer: 1}},
		"batches":   {Keys: 50, Batch: 300},
		"asks":      {Keys: 50, Senders: 8, Ask: true},
		"paced":     {Keys: 50, Rate: 1e6, Payload: 100, Batch: 7},
		"chains":    {Keys: 50, Hops: 3, Batch: 7, Tuning: bench.Tuning{Lanes: 2, Buffer: 1}},
		"retries":   {Keys: 50, Hops: 1, Failing: 0.01, Backoff: time.Microsecond},
	} {
		t.Run(name, func(t *testing.T) {
			load.Messages, load.Duration = 2000, time.Millisecond
			report, err := bench.Run(t.Context(), bench.Options{Runs: 1}, bench.Dispatch{Load: load}.On(engines.All()...))
			require.NoError(t, err)
			require.Len(t, report.Results[0].Rows, 4)
			for _, row := range report.Results[0].Rows {
				require.Zero(t, row.Faults(), row.Engine)
				require.Positive(t, row.Median(bench.OpsPerSec), row.Engine)
			}
		})
	}
}

func ExampleAll() {
	for _, e := range engines.All() {
		fmt.Println(e.Name)
	}
	// Output:
	// lull
	// protoactor
	// goroutine
	// lanes
}
