package intake

import (
	"context"
	"log/slog"
	"math/rand/v2"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/pause"
)

// remindEvery is the number of failures in a row between warnings.
const remindEvery = 100

// outage spaces the attempts at something that keeps failing. However many things an intake fails
// at together, it logs one beginning and one end.
type outage struct {
	in       *Intake
	doing    string
	failures int // guarded by in.mu
}

func (o *outage) wait(ctx context.Context, err error) {
	in := o.in
	in.mu.Lock()
	if o.failures++; o.failures == 1 {
		in.outages++
	}
	failures, level := o.failures, slog.LevelDebug
	if failures == 1 && in.outages == 1 || failures%remindEvery == 0 {
		level = slog.LevelWarn
	}
	in.mu.Unlock()

	if failures == 1 {
		guard.LogPanic(in.logger, err, "the source panicked", "doing", o.doing)
	}
	in.logger.Log(ctx, level, "the source is failing, and will be tried again", "doing", o.doing, "failures", failures, "error", err)
	_ = pause.For(ctx, in.cfg.Backoff.Delay(failures, rand.Float64()))
}

// over notes a success.
func (o *outage) over() {
	if o.forget() {
		o.in.logger.Info("the source works again")
	}
}

// forget ends the outage, and reports whether it was the intake's last.
func (o *outage) forget() (last bool) {
	o.in.mu.Lock()
	defer o.in.mu.Unlock()
	if o.failures == 0 {
		return false
	}
	o.failures = 0
	o.in.outages--
	return o.in.outages == 0
}
