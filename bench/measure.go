package bench

import (
	"cmp"
	"context"
	"runtime"
	"time"
)

// Measure times work, which returns how many operations it did, and counts the whole process's
// allocations meanwhile. The sample holds [OpsPerSec] and [AllocsPerOp], even after an error.
// Only what is measured shows in [Options.CPUProfile].
func Measure(ctx context.Context, work func() (ops int, err error)) (sample Sample, err error) {
	profileErr := profiled(ctx, func() { sample, err = measure(work) })
	return sample, cmp.Or(err, profileErr)
}

func measure(work func() (ops int, err error)) (Sample, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began := time.Now()
	ops, err := work()
	elapsed := max(time.Since(began), 1)
	runtime.ReadMemStats(&after)
	return Sample{Figures: Figures{
		OpsPerSec:   float64(ops) / elapsed.Seconds(),
		AllocsPerOp: float64(after.Mallocs-before.Mallocs) / float64(max(ops, 1)),
	}}, err
}

// liveBytes collects garbage and returns the heap and stacks that are left.
func liveBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}
