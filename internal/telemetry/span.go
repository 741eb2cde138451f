package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

// operation is something that is both timed and traced.
type operation struct {
	name     string
	labels   *labels
	duration metric.Float64Histogram
	count    metric.Int64Counter // or nil
}

// Span is one run of an operation. The zero value does nothing.
type Span struct {
	op    *operation
	ctx   context.Context // gives a measurement its exemplar
	span  trace.Span      // or nil
	began time.Time
}

// begin makes a span unless tracer is nil.
func (op *operation) begin(ctx context.Context, tracer trace.Tracer, kind trace.SpanKind, attributes *labels) (context.Context, Span) {
	var span trace.Span
	if tracer != nil {
		ctx, span = tracer.Start(ctx, op.name, trace.WithSpanKind(kind), trace.WithAttributes(attributes.list...))
	}
	return ctx, Span{op, ctx, span, time.Now()}
}

// End records the run, as a failure unless err is nil.
func (s Span) End(err error) {
	if s.op == nil {
		return
	}
	l := s.op.labels.after(err)
	if l.time(s.ctx, s.op.duration, s.began); s.op.count != nil {
		l.count(s.op.count, 1)
	}
	if s.span == nil {
		return
	}
	if err != nil {
		fail(s.span, errorType(err))
	}
	s.span.End()
}

// Postpone ends a run that had no result and will be made again. It is not timed.
func (s Span) Postpone() {
	if s.span != nil {
		s.span.SetAttributes(outcomeKey.String("postponed"))
		s.span.End()
	}
}

func fail(span trace.Span, class attribute.KeyValue) {
	span.SetAttributes(class)
	span.SetStatus(codes.Error, class.Value.AsString())
}
