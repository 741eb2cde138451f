package engines

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// newMeters returns a provider that collects often enough for even a short run to pay for it.
func newMeters() *metric.MeterProvider {
	return metric.NewMeterProvider(metric.WithReader(metric.NewPeriodicReader(discard{}, metric.WithInterval(100*time.Millisecond))))
}

// discard is an exporter that sends nothing.
type discard struct{}

func (discard) Temporality(k metric.InstrumentKind) metricdata.Temporality {
	return metric.DefaultTemporalitySelector(k)
}

func (discard) Aggregation(k metric.InstrumentKind) metric.Aggregation {
	return metric.DefaultAggregationSelector(k)
}

func (discard) Export(context.Context, *metricdata.ResourceMetrics) error { return nil }
func (discard) ForceFlush(context.Context) error                          { return nil }
func (discard) Shutdown(context.Context) error                            { return nil }
