package telemetry

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/lull-go/lull/supervisor/policy"
)

// labels are a series' attributes, prepared so that measuring a success allocates nothing.
type labels struct {
	list   []attribute.KeyValue
	record []metric.RecordOption
	add    []metric.AddOption
	metric.MeasurementOption
}

func label(list ...attribute.KeyValue) *labels {
	set := metric.WithAttributes(list...)
	return &labels{list, []metric.RecordOption{set}, []metric.AddOption{set}, set}
}

func (l *labels) with(more ...attribute.KeyValue) *labels {
	return label(slices.Concat(l.list, more)...)
}

// operation adds what the messaging conventions say of every operation.
func (l *labels) operation(name string, sort attribute.KeyValue) *labels {
	return l.with(semconv.MessagingOperationName(name), sort)
}

// after adds the class of err, if there is one.
func (l *labels) after(err error) *labels {
	if err == nil {
		return l
	}
	return l.with(errorType(err))
}

func (l *labels) time(ctx context.Context, h metric.Float64Histogram, began time.Time) {
	h.Record(ctx, time.Since(began).Seconds(), l.record...)
}

func (l *labels) count(c metric.Int64Counter, n int) {
	if n > 0 {
		c.Add(context.Background(), int64(n), l.add...)
	}
}

// errorType classes an error. Its text may name a key, and its Go type says little.
func errorType(err error) attribute.KeyValue {
	class := semconv.ErrorTypeKey.String
	switch _, panicked := errors.AsType[*policy.PanicError](err); {
	case panicked:
		return class("panic")
	case errors.Is(err, policy.ErrMalformed):
		return class("malformed")
	case errors.Is(err, policy.ErrUnknownType):
		return class("unknown_type")
	case errors.Is(err, context.DeadlineExceeded):
		return class("timeout")
	case errors.Is(err, context.Canceled):
		return class("cancelled")
	case errors.Is(err, policy.ErrUnavailable):
		return class("unavailable")
	default:
		return semconv.ErrorTypeOther
	}
}
