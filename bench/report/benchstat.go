package report

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/lull-go/lull/bench"
)

// Benchstat writes a line for each run, in the format of Go's own benchmarks. To set engines side
// by side, run `benchstat -col /engine FILE`.
func Benchstat(w io.Writer, report bench.Report) error {
	var out bytes.Buffer
	machine := report.Machine
	fmt.Fprintf(&out, "goos: %s\ngoarch: %s\ncpu: %s\n", machine.OS, machine.Arch, machine.CPU)
	units := strings.NewReplacer("bytes_per_", "B/", "_per_", "/", "_", "-")
	for _, r := range report.Results {
		for _, row := range r.Rows {
			name := strings.Join(strings.Fields(r.Workload+"/engine="+row.Engine), "_")
			for _, s := range row.Samples {
				fmt.Fprintf(&out, "BenchmarkLull/%s-%d 1", name, machine.Procs)
				for _, m := range metrics(bench.Row{Samples: []bench.Sample{s}}) {
					value, unit := s.Figures[m], units.Replace(string(m))
					if m == bench.OpsPerSec && value > 0 {
						value, unit = 1e9/value, "ns/op"
					}
					fmt.Fprintf(&out, " %s %s", strconv.FormatFloat(rounded(value), 'f', -1, 64), unit)
				}
				fmt.Fprintln(&out)
			}
		}
	}
	_, err := out.WriteTo(w)
	return err
}
