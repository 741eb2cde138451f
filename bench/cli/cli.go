// Package cli is the command line of `lull bench`, for your own program to run with its own engines.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"slices"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/engines"
	"github.com/lull-go/lull/bench/report"
)

// Command holds the flags, for kong to fill in.
type Command struct {
	Workload   []string `short:"w" placeholder:"NAME" help:"Named workloads to run."`
	Engine     []string `short:"e" placeholder:"NAME" help:"Engines to run (all)."`
	Runs       int      `short:"n" placeholder:"N" help:"Runs of each engine (3 or 5, by workload)."`
	Sweep      string   `placeholder:"FLAG=A,B,..." help:"Run once for each value of a flag."`
	JSON       bool     `help:"Print JSON."`
	CPUProfile string   `name:"cpuprofile"`
	Shape      shape    `embed:""`
}

// Execute runs the command.
func (c *Command) Execute(ctx context.Context, out io.Writer) error {
	var ws []bench.Workload
	for _, d := range bench.Named() {
		if len(c.Workload) == 0 || slices.Contains(c.Workload, d.Name) {
			vs := []bench.Dispatch{c.Shape.apply(d)}
			if c.Sweep != "" {
				var err error
				if vs, err = sweep(vs[0], c.Sweep); err != nil {
					return err
				}
			}
			for _, v := range vs {
				ws = append(ws, v.On(engines.All()...))
			}
		}
	}
	if len(ws) == 0 {
		return fmt.Errorf("there is no workload %q", c.Workload)
	}
	if c.CPUProfile != "" {
		f, err := os.Create(c.CPUProfile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	r, err := bench.Run(ctx, bench.Options{Engines: c.Engine, Runs: c.Runs}, ws...)
	if err != nil {
		return err
	}
	if c.JSON {
		return report.JSON(out, r)
	}
	return report.Table(out, r)
}
