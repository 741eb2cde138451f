package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"github.com/lull-go/lull/shutdown"
)

// Root reports the phase at each collection and, once that is Stopped, the report. So the root
// itself never calls a provider, and none can delay a stop.
func (t *Telemetry) Root(phase func() shutdown.Phase, report func() shutdown.Report) {
	if t == nil {
		return
	}
	t.watch(func(_ context.Context, o metric.Observer) {
		now := phase()
		if o.ObserveInt64(t.phase, 1, label(phaseKey.String(string(now)))); now != shutdown.Stopped {
			return
		}
		r := report()
		o.ObserveFloat64(t.stop, r.Duration.Seconds(), label(outcomeKey.String(string(r.Outcome))))
		for _, p := range r.Phases {
			o.ObserveFloat64(t.stopPhase, p.Duration.Seconds(), label(phaseKey.String(string(p.Phase))))
		}
		for outcome, n := range map[string]int{"finished": r.Finished, "handed_back": r.HandedBack, "lost": r.Lost} {
			o.ObserveInt64(t.stopMessages, int64(n), label(outcomeKey.String(outcome)))
		}
	})
}

// Event counts a component's event. The directive is empty but for a decision.
func (t *Telemetry) Event(component, event, directive string) {
	if t != nil {
		label(componentKey.String(component), eventKey.String(event), directiveKey.String(directive)).count(t.events, 1)
	}
}
