package supervisor

import (
	"errors"
	"fmt"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/internal/telemetry"
	"github.com/lull-go/lull/shutdown"
)

func (r *Root) instrument() {
	t, err := telemetry.New(r.cfg.MeterProvider, r.cfg.TracerProvider)
	if err != nil {
		r.invalid = errors.Join(r.invalid, fmt.Errorf("MeterProvider refused an instrument: %w", err))
	}
	host.SetTelemetry(r, t)
	t.Root(r.Phase, func() shutdown.Report {
		report, _ := r.account.result()
		return report
	})
}

// count leaves out changes of phase, which are published on the root's turn.
func (r *Root) count(e Event) {
	if e.Type != PhaseChanged {
		host.Telemetry(r).Event(e.Component, string(e.Type), string(e.Decision.Directive))
	}
}
