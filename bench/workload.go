package bench

import (
	"context"
	"errors"
	"fmt"
)

// ErrSkipped is for [Workload.Prepare] to wrap when something that it needs is not here, such as a
// server. The other workloads still run.
var ErrSkipped = errors.New("skipped")

// Workload is anything that compares engines: [Run] alternates them, and package report prints the
// outcome. [Dispatch.On] makes one; a benchmark of another sort fills in its own.
type Workload struct {
	Name, About string
	// Engines names the rows. Targets are about the one called [Lull].
	Engines []string
	// Runs is how many times each engine runs, unless [Options.Runs] is set. Default 5.
	Runs    int
	Targets []Target
	// Prepare is called once, before the first run.
	Prepare func(ctx context.Context) (Trial, error)
}

// Trial is a workload that is ready to run.
type Trial struct {
	// Run measures one engine once, most simply with [Measure].
	Run func(ctx context.Context, engine string) (Sample, error)
	// Close, if set, releases what Prepare made.
	Close func() error
	// Settings is printed with the results.
	Settings string
	// Floor and Ceiling, if known, are the operations per second of a plain loop over the handler,
	// and the most that the hottest key lets any engine do.
	Floor, Ceiling float64
}

// Sample is the outcome of one run.
type Sample struct {
	Figures Figures
	Faults  Faults
	// Warning says why the figures need care.
	Warning string
}

// Faults counts an engine's broken promises. A repeated message counts as misordered.
type Faults struct {
	Misordered, Overlapped, Lost int64
}

// Any reports whether there is a fault.
func (f Faults) Any() bool { return f != Faults{} }

func (f Faults) String() string {
	return fmt.Sprintf("%d misordered, %d overlapped, %d lost", f.Misordered, f.Overlapped, f.Lost)
}

// Figures is what a run measured.
type Figures map[Metric]float64

// Metric is a figure's name, as JSON has it. A workload may add its own. One that ends in
// "_per_sec" is a rate, of which more is better; of any other, less is. One that ends in "_ns" is a
// time, and one that holds "bytes" a size.
type Metric string

// The figures of a dispatch workload.
const (
	OpsPerSec   Metric = "ops_per_sec"
	BytesPerKey Metric = "bytes_per_key"
	AllocsPerOp Metric = "allocs_per_op"
	P50         Metric = "p50_ns"
	P90         Metric = "p90_ns"
	P99         Metric = "p99_ns"
	P999        Metric = "p999_ns"
	Slowest     Metric = "max_ns"
)
