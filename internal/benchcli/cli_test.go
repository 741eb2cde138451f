package benchcli_test

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/internal/benchcli"
)

func execute(t *testing.T, more benchcli.Additions, args string) (string, error) {
	t.Helper()
	var c benchcli.Command
	if _, err := kong.Must(&c).Parse(strings.Fields(args)); err != nil {
		return "", err
	}
	var out strings.Builder
	err := c.Execute(t.Context(), &out, more)
	return out.String(), err
}

func withWorkload(faults bench.Faults) benchcli.Additions {
	return benchcli.Additions{Workloads: []bench.Workload{{
		Name: "store", Engines: []string{bench.Lull},
		Targets: []bench.Target{{Metric: "requests_per_op", Bound: 0.25}},
		Prepare: func(context.Context) (bench.Trial, error) {
			return bench.Trial{Run: func(context.Context, string) (bench.Sample, error) {
				return bench.Sample{Figures: bench.Figures{"requests_per_op": 0.2}, Faults: faults}, nil
			}}, nil
		},
	}}}
}

func TestFlagsChooseTheWorkloads(t *testing.T) {
	for args, want := range map[string]string{
		"-w hot,store":            "store hot",
		"--keys 5":                "custom",
		"--trace x.csv":           "trace",
		"--sweep lanes=1,2":       "custom/lanes=1 custom/lanes=2",
		"-w hot --sweep cost=1ms": "hot/cost=1ms",
		"--duration 1s":           "store hot warm-1k batch-1k ask slow-key chain retry blocking cold warm-100k warm-1m",
		"--procs 1":               "hot warm-1k batch-1k ask slow-key chain retry blocking cold warm-100k warm-1m",
	} {
		out, err := execute(t, withWorkload(bench.Faults{}), args+" --list")
		require.NoError(t, err)
		var names []string
		for line := range strings.Lines(out) {
			names = append(names, strings.Fields(line)[0])
		}
		require.Equal(t, want, strings.Join(names, " "), args)
	}
}

func TestEveryFlagReachesTheLoad(t *testing.T) {
	for _, settings := range []string{
		"keys=9 key-length=30 skew=zipf:1.2 senders=3 payload=10 cost=exp:1µs spin slow-keys=1 slow-cost=1µs batch=4 rate=100000 messages=20 " +
			"procs=1 key-capacity=5 capacity=500 concurrency=6 max-resident=7 lanes=8 buffer=2",
		"keys=9 key-length=12 skew=uniform senders=2 cold ask",
		"keys=9 key-length=12 skew=uniform senders=2 hops=2 failing=0.5 backoff=1µs messages=20",
		"keys=1 key-length=12 skew=uniform senders=1 slo=1m0s duration=1ms",
	} {
		out, err := execute(t, benchcli.Additions{}, "-n 1 -e lanes --json --"+strings.ReplaceAll(settings, " ", " --"))
		require.NoError(t, err)
		var rows []struct{ Settings string }
		require.NoError(t, json.Unmarshal([]byte(out), &rows))
		require.Equal(t, settings, rows[0].Settings)
	}
}

func TestAnAlteredWorkloadHasNoTargets(t *testing.T) {
	for flag, judged := range map[string]bool{"": true, "--key-capacity 9999": false} {
		out, err := execute(t, benchcli.Additions{}, "-w hot -e lull -n 1 --messages 100 --duration 1ms "+flag)
		require.NoError(t, err)
		require.Equal(t, judged, strings.Contains(out, "lull's target"), out)
	}
}

func TestAnAddedWorkloadSharesTheOutputs(t *testing.T) {
	page := filepath.Join(t.TempDir(), "page.html")
	out, err := execute(t, withWorkload(bench.Faults{}), "-w store -n 1 --html "+page)
	require.NoError(t, err)
	require.Regexp(t, `store +requests/op ≤ 0.25 +0.2 +met`, out)
	written, err := os.ReadFile(page)
	require.NoError(t, err)
	require.Contains(t, string(written), "requests/op ≤ 0.25")
}

func TestAFailedCheckIsPrintedAndFailsTheCommand(t *testing.T) {
	out, err := execute(t, withWorkload(bench.Faults{Lost: 2}), "-w store -n 1")
	require.EqualError(t, err, "store: lull failed its checks: 0 misordered, 0 overlapped, 2 lost")
	require.Contains(t, out, "FAILED")
}

func TestMistakesAreNamedBeforeAnythingRuns(t *testing.T) {
	for args, want := range map[string]string{
		"-w hto":                      `there is no workload "hto"`,
		"-w hot --trace x.csv":        "leave out --workload",
		"-w store --keys 5":           "store is not a dispatch workload",
		"--sweep keys":                "give a flag and its values",
		"--sweep kyes=1":              "unknown flag --kyes",
		"--sweep keys=1,x":            `"x"`,
		"--skew lumpy":                `"lumpy" is no skew`,
		"--columns key=id":            "columns are a trace's",
		"--json --benchstat":          "can't be used together",
		"--html no/such/dir/out.html": "cannot write no/such/dir/out.html",
	} {
		out, err := execute(t, withWorkload(bench.Faults{}), args)
		require.ErrorContains(t, err, want)
		require.Empty(t, out)
	}
}

func ExampleCommand() {
	c := benchcli.Command{Workload: []string{"hot", "cold"}, List: true}
	if err := c.Execute(context.Background(), os.Stdout, benchcli.Additions{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// hot    1 key, one sender
	// cold   100,000 keys, one message each
}
