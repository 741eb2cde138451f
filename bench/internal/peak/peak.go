// Package peak holds what the workloads share that compare lull's memory with that for a tenth of
// the job.
package peak

import (
	"runtime"
	"runtime/metrics"

	"github.com/lull-go/lull/bench"
)

const (
	// Bytes is the most live heap that was seen, less what there was before the run.
	Bytes bench.Metric = "peak_bytes"
	// Tenth is the engine that is lull with a tenth of the job.
	Tenth = "tenth"
)

// Compare gives a workload its two engines, and the target that memory does not grow with the job.
func Compare(w bench.Workload) bench.Workload {
	w.Engines = []string{bench.Lull, Tenth}
	w.Targets = []bench.Target{{Metric: Bytes, Peers: []string{Tenth}, Bound: 1.2}}
	return w
}

// Sizes returns each engine's share of a job.
func Sizes(job int) map[string]int { return map[string]int{bench.Lull: job, Tenth: job / 10} }

// Heap finds the peak of the live heap. It is for one goroutine at a time.
type Heap struct{ baseline, most float64 }

// Watch takes the baseline.
func Watch() *Heap {
	live() // pools are emptied by the second collection
	return &Heap{baseline: live()}
}

// Look collects garbage and notes what is left.
func (h *Heap) Look() { h.most = max(h.most, live()-h.baseline) }

// Most returns the figure for [Bytes].
func (h *Heap) Most() float64 { return h.most }

func live() float64 {
	runtime.GC()
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	return float64(heap[0].Value.Uint64())
}
