package benchcli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/engines"
)

// choose returns the workloads that the flags ask for. Dispatch ones come last, for the reason that
// [bench.Named] gives.
func (c *Command) choose(more Additions) ([]bench.Workload, error) {
	dispatches, others := bench.Named(), slices.Clone(more.Workloads)
	var names []string
	for _, d := range dispatches {
		names = append(names, d.Name)
	}
	for _, w := range others {
		names = append(names, w.Name)
	}
	for _, name := range c.Workload {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no workload %q: choose from %q", name, names)
		}
	}

	altered := c.Sweep != "" || c.Shape.alters()
	switch trace := (bench.Trace{Path: c.Trace, Columns: c.Columns}); {
	case trace != bench.Trace{}:
		if len(c.Workload) > 0 {
			return nil, errors.New("a trace is a workload of its own: leave out --workload")
		}
		dispatches, others = []bench.Dispatch{{Name: "trace", Runs: 3, Load: bench.Load{Trace: trace}}}, nil
	case len(c.Workload) > 0:
		dispatches = slices.DeleteFunc(dispatches, func(d bench.Dispatch) bool { return !slices.Contains(c.Workload, d.Name) })
		others = slices.DeleteFunc(others, func(w bench.Workload) bool { return !slices.Contains(c.Workload, w.Name) })
		if altered && len(others) > 0 {
			return nil, fmt.Errorf("%s is not a dispatch workload: it takes no traffic, handler or engine flags", others[0].Name)
		}
	case c.Sweep != "" || c.Shape.sets("Traffic", "Handler"):
		dispatches, others = []bench.Dispatch{{Name: "custom", Runs: 3}}, nil
	case altered:
		others = nil
	}
	return c.vary(others, dispatches, append(engines.All(), more.Engines...))
}

// vary appends each dispatch workload as the flags shape and sweep it.
func (c *Command) vary(chosen []bench.Workload, dispatches []bench.Dispatch, on []bench.Engine) (_ []bench.Workload, err error) {
	for _, d := range dispatches {
		variants := []bench.Dispatch{c.Shape.apply(d)}
		if c.Sweep != "" {
			if variants, err = sweep(variants[0], c.Sweep); err != nil {
				return nil, err
			}
		}
		for _, v := range variants {
			if v.Load.SLO > 0 {
				v.Runs, v.About = 1, fmt.Sprintf("the highest rate with p99 within %v", v.Load.SLO)
			}
			chosen = append(chosen, v.On(on...))
		}
	}
	return chosen, nil
}

func list(out io.Writer, workloads []bench.Workload) error {
	t := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, w := range workloads {
		fmt.Fprintf(t, "%s\t%s\n", w.Name, w.About)
	}
	return t.Flush()
}
