package report_test

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/report"
)

func sample(name string) bench.Report {
	run := func(rate float64) bench.Sample {
		return bench.Sample{Figures: bench.Figures{bench.OpsPerSec: rate, bench.P99: 1500}}
	}
	lossy := run(2e6)
	lossy.Faults.Lost = 3
	return bench.Report{
		Machine: bench.Machine{CPU: "A processor", Cores: 2, Procs: 2, OS: "linux", Arch: "amd64", Go: "go1.26"},
		Results: []bench.Result{{
			Workload: name, About: "1 key", Settings: "keys=1",
			Rows: []bench.Row{
				{Engine: bench.Lull, Samples: []bench.Sample{run(4e6), run(6e6)}},
				{Engine: "mine", Samples: []bench.Sample{run(2e6), lossy}},
			},
			Verdicts: []bench.Verdict{{Target: bench.Target{Metric: bench.OpsPerSec, Bound: 3}, Peer: "mine", Measured: 2.5}},
		}},
	}
}

func render(t *testing.T, format func(io.Writer, bench.Report) error, r bench.Report) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, format(&out, r))
	return out.String()
}

func ExampleTable() {
	if err := report.Table(os.Stdout, sample("hot")); err != nil {
		log.Fatal(err)
	}
	// Output:
	// A processor, 2 cores, GOMAXPROCS 2, go1.26 linux/amd64
	// Medians of alternating runs; ± is half their range.
	//
	// hot: 1 key
	//   keys=1 runs=2
	//   engine   rate         p99          checks
	//   lull     5 M/s ±20%   1.5 µs ±0%   ok
	//   mine     2 M/s ±0%    1.5 µs ±0%   FAILED: 0 misordered, 0 overlapped, 3 lost
	//
	// workload   lull's target    measured   outcome
	// hot        rate ≥ 3× mine   2.5×       missed
}

func TestJSONHasARowPerEngineWithEveryPromisedField(t *testing.T) {
	var rows []map[string]any
	require.NoError(t, json.Unmarshal([]byte(render(t, report.JSON, sample("hot"))), &rows))
	require.Len(t, rows, 2)
	require.Subset(t, rows[1], map[string]any{
		"workload": "hot", "engine": "mine", "ops_per_sec": 2e6, "bytes_per_key": 0.0, "allocs_per_op": 0.0,
		"p99_ns": 1500.0, "misordered": 0.0, "lost": 3.0,
	})
	require.Equal(t, []any{map[string]any{"metric": "ops_per_sec", "peer": "mine", "bound": 3.0, "measured": 2.5, "met": false}}, rows[0]["targets"])
}

func TestBenchstatGetsALinePerRun(t *testing.T) {
	out := render(t, report.Benchstat, sample("my load"))
	require.Contains(t, out, "\nBenchmarkLull/my_load/engine=lull-2 1 250 ns/op 1500 p99-ns\n")
	require.Equal(t, 4, strings.Count(out, "Benchmark"))
}

func TestNamesStayTextInThePageAndTheChart(t *testing.T) {
	r := sample("<script>&")
	r.Results[0].Rows[1].Engine = "<script>"
	page := render(t, report.HTML, r)
	require.NotContains(t, page, "<script")
	require.NotContains(t, page, "ZgotmplZ", "the template refused a value")
	require.Contains(t, page, `class="failed"`)

	var chart struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(render(t, report.SVG, r)), &chart))
	require.Subset(t, chart.Texts, []string{"<script>&", "2.5×", "missed"})
}

func TestASweepGetsChartsOfItsOwn(t *testing.T) {
	r := sample("custom/keys=1")
	r.Results = append(r.Results, sample("custom/keys=10").Results...)
	page := render(t, report.HTML, r)
	require.Contains(t, page, "<h2>custom, by keys")
	require.NotContains(t, page, "NaN")
}

func TestAChartWithNoRatioIsRefused(t *testing.T) {
	require.ErrorContains(t, report.SVG(io.Discard, bench.Report{}), "no ratio")
}
