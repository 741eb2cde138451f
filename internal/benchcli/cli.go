// Package benchcli holds the flags and the output of `lull bench`.
package benchcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/lull-go/lull/bench"
)

// Additions is what a program adds to the built-in engines and workloads.
type Additions struct {
	// Engines run every dispatch workload.
	Engines []bench.Engine
	// Workloads bring their own engines.
	Workloads []bench.Workload
}

// Command holds the flags, for kong to fill in.
type Command struct {
	Workload []string `short:"w" placeholder:"NAME" help:"Named workloads to run (all). Other flags alter them."`
	List     bool     `help:"List the named workloads."`
	Engine   []string `short:"e" placeholder:"NAME" help:"Engines to run, such as lull, protoactor, goroutine and lanes (all)."`
	Runs     int      `short:"n" placeholder:"N" help:"Runs of each engine (up to 5, by workload)."`
	Sweep    string   `placeholder:"FLAG=A,B,..." help:"Run once for each value of a traffic, handler or engine flag."`

	Trace   string        `group:"Traffic" placeholder:"FILE" help:"Replay a CSV or JSON Lines file: a key, and optionally a time and a service time."`
	Columns bench.Columns `group:"Traffic" placeholder:"LIST" help:"The trace's columns, as in key=account,time=ts:ms,service=took:us."`
	Shape   shape         `embed:""`

	Output output `embed:"" group:"Output"`
}

// Help returns the text that introduces the flags.
func (*Command) Help() string {
	return `With no flags, runs every named workload and prints each of lull's targets beside what was measured. ` +
		`Traffic and handler flags describe a workload of your own. Every run checks order, overlap and loss.

Examples:

  --workload hot,warm-1k --json
  --keys 50000 --skew zipf --cost exp:2ms --slo 50ms
  --trace orders.csv --columns key=customer --speed 10 --html orders.html
  --workload blocking --sweep concurrency=64,1024,16384`
}

// Execute runs what the flags ask for and writes the results to out. It fails if an engine fails a
// check, but not if a target is missed. After an error it still writes what was finished.
func (c *Command) Execute(ctx context.Context, out io.Writer, more Additions) error {
	workloads, err := c.choose(more)
	if err != nil {
		return err
	}
	if c.List {
		return list(out, workloads)
	}
	if err := c.Output.check(); err != nil {
		return err
	}
	progress, finish := progressBar(os.Stderr)
	report, err := bench.Run(ctx, bench.Options{Engines: c.Engine, Runs: c.Runs, Progress: progress, CPUProfile: c.Output.profileBuffer()}, workloads...)
	finish()
	if len(report.Results) > 0 {
		return errors.Join(err, c.Output.write(out, report), faults(report))
	}
	if err == nil {
		err = errors.New(strings.Join(report.Skipped, "\n"))
	}
	return err
}

func faults(report bench.Report) (err error) {
	for _, r := range report.Results {
		for _, row := range r.Rows {
			if f := row.Faults(); f.Any() {
				err = errors.Join(err, fmt.Errorf("%s: %s failed its checks: %v", r.Workload, row.Engine, f))
			}
		}
	}
	return err
}
