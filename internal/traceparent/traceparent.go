// Package traceparent carries a trace through storage and brokers as a W3C traceparent.
package traceparent

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header is the name under which a traceparent travels.
const Header = "traceparent"

// Of returns the traceparent of ctx's span, or "" if it has none.
func Of(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Header]
}

// Into returns ctx with the remote span that value names. An empty or bad value changes nothing.
func Into(ctx context.Context, value string) context.Context {
	if value == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Header: value})
}
