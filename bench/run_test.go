package bench_test

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/bench"
)

func workloadOf(run func(ctx context.Context, engine string) (bench.Sample, error), engines ...string) bench.Workload {
	return bench.Workload{Name: "mine", Engines: engines, Runs: 3, Prepare: func(context.Context) (bench.Trial, error) {
		return bench.Trial{Run: run}, nil
	}}
}

func TestEnginesAlternateAndTheirMediansAreReported(t *testing.T) {
	order := ""
	w := workloadOf(func(_ context.Context, engine string) (bench.Sample, error) {
		order += engine
		return bench.Sample{Figures: bench.Figures{bench.OpsPerSec: float64(len(order))}}, nil
	}, "a", "b", "c")
	report, err := bench.Run(t.Context(), bench.Options{Engines: []string{"a", "b"}}, w)
	require.NoError(t, err)
	require.Equal(t, "abbaab", order)
	a := report.Results[0].Rows[0] // its runs gave 1, 4 and 5
	require.InDelta(t, 4, a.Median(bench.OpsPerSec), 0)
	require.InDelta(t, 0.5, a.Spread(bench.OpsPerSec), 0)

	_, err = bench.Run(t.Context(), bench.Options{Engines: []string{"z"}}, w)
	require.EqualError(t, err, `there is no engine "z": choose from ["a" "b" "c"]`)
}

func TestTargetsAreJudgedAgainstTheBestPeer(t *testing.T) {
	var faults bench.Faults
	w := workloadOf(func(_ context.Context, engine string) (bench.Sample, error) {
		v := map[string]float64{bench.Lull: 6, "a": 2, "b": 3}[engine]
		return bench.Sample{Figures: bench.Figures{bench.OpsPerSec: v, bench.P99: v}, Faults: faults}, nil
	}, bench.Lull, "a", "b")
	w.Runs, w.Targets = 1, []bench.Target{
		{Metric: bench.OpsPerSec, Peers: []string{"a", "b"}, Bound: 2},
		{Metric: bench.OpsPerSec, Peers: []string{"a", "b"}, Bound: 2.5},
		{Metric: bench.P99, Peers: []string{"b", "a"}, Bound: 2.5},
		{Metric: bench.P99, Bound: 7},
		{Metric: bench.P99, Peers: []string{"a", "absent"}, Bound: 7},
	}
	report, err := bench.Run(t.Context(), bench.Options{}, w)
	require.NoError(t, err)
	require.Equal(t, []bench.Verdict{
		{Target: w.Targets[0], Peer: "b", Measured: 2, Met: true},
		{Target: w.Targets[1], Peer: "b", Measured: 2},
		{Target: w.Targets[2], Peer: "a", Measured: 3},
		{Target: w.Targets[3], Measured: 6, Met: true},
	}, report.Results[0].Verdicts)

	faults.Lost = 1
	report, err = bench.Run(t.Context(), bench.Options{}, w)
	require.NoError(t, err)
	require.False(t, report.Results[0].Verdicts[0].Met)
}

func TestASkippedWorkloadStopsNoOther(t *testing.T) {
	absent := bench.Workload{Name: "postgres", Engines: []string{"a"}, Prepare: func(context.Context) (bench.Trial, error) {
		return bench.Trial{}, fmt.Errorf("%w: no server", bench.ErrSkipped)
	}}
	present := workloadOf(func(context.Context, string) (bench.Sample, error) { return bench.Sample{}, nil }, "a")
	report, err := bench.Run(t.Context(), bench.Options{}, absent, present)
	require.NoError(t, err)
	require.Equal(t, []string{"postgres: skipped: no server"}, report.Skipped)
	require.Len(t, report.Results, 1)
}

func TestMeasuredRunsAreJoinedIntoOneProfile(t *testing.T) {
	w := workloadOf(func(ctx context.Context, _ string) (bench.Sample, error) {
		return bench.Measure(ctx, func() (int, error) { return 1, nil })
	}, "a")
	var written bytes.Buffer
	_, err := bench.Run(t.Context(), bench.Options{Runs: 2, CPUProfile: &written}, w)
	require.NoError(t, err)
	joined, err := profile.Parse(&written)
	require.NoError(t, err)
	require.Equal(t, "cpu", joined.PeriodType.Type)
}
