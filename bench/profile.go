package bench

import (
	"bytes"
	"context"
	"io"
	"runtime/pprof"

	"github.com/google/pprof/profile"
)

// profiler joins the CPU profiles of timed stretches, and leaves out what lies between them.
type profiler struct {
	parts []*profile.Profile
	// labels goes on each sample, to tell workloads and engines apart.
	labels map[string][]string
}

type profilerKey struct{}

func unprofiled(ctx context.Context) context.Context {
	return context.WithValue(ctx, profilerKey{}, nil)
}

// profiled calls f, under the context's profiler if it has one.
func profiled(ctx context.Context, f func()) error {
	p, _ := ctx.Value(profilerKey{}).(*profiler)
	if p == nil {
		f()
		return nil
	}
	var encoded bytes.Buffer
	if err := pprof.StartCPUProfile(&encoded); err != nil {
		return err
	}
	f()
	pprof.StopCPUProfile()
	part, err := profile.Parse(&encoded)
	if err != nil {
		return err
	}
	for _, sample := range part.Sample {
		sample.Label = p.labels
	}
	p.parts = append(p.parts, part)
	return nil
}

func (p *profiler) write(w io.Writer) error {
	if len(p.parts) == 0 {
		return nil
	}
	joined, err := profile.Merge(p.parts)
	if err != nil {
		return err
	}
	return joined.Write(w)
}
