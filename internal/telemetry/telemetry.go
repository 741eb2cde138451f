// Package telemetry holds all of a runtime's OpenTelemetry instruments and spans.
//
// Whatever it returns is nil when there is no provider, and every method of a nil value does
// nothing. It never looks at OpenTelemetry's globals. Labels and span names come from the
// configuration and from closed sets: nothing here is given a key or a payload, and of an error it
// keeps only the class.
package telemetry

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

const scope = "github.com/lull-go/lull"

// The attributes that the conventions have no name for.
const (
	kindKey      = attribute.Key("lull.kind")
	intakeKey    = attribute.Key("lull.intake")
	partKey      = attribute.Key("lull.part")
	writerKey    = attribute.Key("lull.writer")
	componentKey = attribute.Key("lull.component")
	eventKey     = attribute.Key("lull.event")
	directiveKey = attribute.Key("lull.directive")
	phaseKey     = attribute.Key("lull.phase")
	outcomeKey   = attribute.Key("lull.outcome")
)

// Telemetry is one runtime's instruments.
type Telemetry struct {
	instruments
	tracer trace.Tracer // or nil

	mu       sync.Mutex
	watchers []watcher
}

// watcher reports a part's state when metrics are collected.
type watcher func(context.Context, metric.Observer)

// New returns nil if both providers are nil. Its error is a meter's refusal of an instrument.
func New(meters metric.MeterProvider, tracers trace.TracerProvider) (*Telemetry, error) {
	if meters == nil && tracers == nil {
		return nil, nil
	}
	t := &Telemetry{}
	if tracers != nil {
		t.tracer = tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))
	}
	if meters == nil {
		meters = noop.NewMeterProvider()
	}
	m := maker{meter: meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))}
	t.instruments = m.instruments()
	if err := errors.Join(m.errs...); err != nil {
		return nil, err
	}
	// It stays registered, so that the provider's last collection, after the stop, has the totals.
	if _, err := m.meter.RegisterCallback(t.collect, m.observed...); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Telemetry) watch(w watcher) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers = append(t.watchers, w)
}

func (t *Telemetry) collect(ctx context.Context, o metric.Observer) error {
	t.mu.Lock()
	watchers := t.watchers
	t.mu.Unlock()
	for _, w := range watchers {
		w(ctx, o)
	}
	return nil
}
