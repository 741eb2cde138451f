package keybench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/bench"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryWorkloadJudgesItsTargetWithoutFaults(t *testing.T) {
	report, err := bench.Run(t.Context(), bench.Options{Runs: 1}, force(500), churn(5000, actors.Config{MaxResident: 256}))
	require.NoError(t, err)
	require.Len(t, report.Results, 2)
	for _, result := range report.Results {
		for _, row := range result.Rows {
			require.Zero(t, row.Faults(), result.Workload)
		}
		require.Len(t, result.Verdicts, 1, result.Workload)
		require.Positive(t, result.Verdicts[0].Measured, result.Workload)
	}
}

func ExampleWorkloads() {
	for _, w := range Workloads() { // bench.Run measures them
		fmt.Println(w.Name, w.Engines)
	}
	// Output:
	// force-1m [lull]
	// churn-memory [lull tenth]
}
