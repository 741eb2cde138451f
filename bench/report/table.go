package report

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/lull-go/lull/bench"
)

// Table writes each workload's medians, then each target beside what was measured.
func Table(w io.Writer, report bench.Report) error {
	var out bytes.Buffer
	t := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(t, "%v\nMedians of alternating runs; ± is half their range.\n", report.Machine)
	for _, r := range report.Results {
		fmt.Fprintf(t, "\n%s\n  %s\n", strings.TrimSuffix(r.Workload+": "+r.About, ": "), settingsOf(r))
		for _, line := range grid(r) {
			fmt.Fprintf(t, "  %s\n", strings.Join(line, "\t"))
		}
		for _, remark := range remarks(r) {
			fmt.Fprintf(t, "  %s\n", remark)
		}
	}
	for i, v := range verdictLines(report) {
		if i == 0 {
			fmt.Fprint(t, "\nworkload\tlull's target\tmeasured\toutcome\n")
		}
		fmt.Fprintf(t, "%s\t%s\t%s\t%s\n", v.Workload, v.Target, v.Measured, v.Outcome)
	}
	for _, skipped := range report.Skipped {
		fmt.Fprintf(t, "\n%s\n", skipped)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	_, err := out.WriteTo(w)
	return err
}
