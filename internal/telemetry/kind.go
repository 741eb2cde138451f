package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

// KindStats has the fields of actors.Stats, which converts to it.
type KindStats struct {
	Resident, Queued, Running, Failing        int
	BreakerOpen                               bool
	Finished, Failures, Restarts, DeadLetters int64
}

// Kind is the telemetry of a kind of actor.
type Kind struct {
	t       *Telemetry
	labels  *labels
	process operation
}

// Kind reports stats at each collection, so counting costs a message nothing.
func (t *Telemetry) Kind(name string, stats func() KindStats) *Kind {
	if t == nil {
		return nil
	}
	l := label(kindKey.String(name))
	t.watch(func(_ context.Context, o metric.Observer) {
		s, open := stats(), int64(0)
		if s.BreakerOpen {
			open = 1
		}
		o.ObserveInt64(t.resident, int64(s.Resident), l)
		o.ObserveInt64(t.queued, int64(s.Queued), l)
		o.ObserveInt64(t.running, int64(s.Running), l)
		o.ObserveInt64(t.failing, int64(s.Failing), l)
		o.ObserveInt64(t.breaker, open, l)
		o.ObserveInt64(t.finished, s.Finished, l)
		o.ObserveInt64(t.failures, s.Failures, l)
		o.ObserveInt64(t.restarts, s.Restarts, l)
		o.ObserveInt64(t.deadLetters, s.DeadLetters, l)
	})
	process := l.with(destination("lull", name).list...).operation("process", semconv.MessagingOperationTypeProcess)
	return &Kind{t, l, operation{name: "process " + name, labels: process, duration: t.process}}
}

// Process begins an attempt at a message. It gets a span if it is part of a trace or has come
// through [Intake.Arrive].
func (k *Kind) Process(ctx context.Context) (context.Context, Span) {
	tracer, attributes := k.t.tracer, k.process.labels
	if tracer != nil {
		parent := trace.SpanFromContext(ctx)
		if from, ok := parent.(arrival); ok {
			attributes = from.intake.process.with(k.labels.list...)
		} else if !parent.SpanContext().IsValid() {
			tracer = nil
		}
	}
	return k.process.begin(ctx, tracer, trace.SpanKindConsumer, attributes)
}

// Told records how long a plain Tell's handler took.
func (k *Kind) Told(began time.Time) { k.labels.time(context.Background(), k.t.tell, began) }
