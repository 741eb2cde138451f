package telemetry_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// private is in every key, payload, path and error of these tests.
const private = "s3cret"

// rig is a root with both providers.
type rig struct {
	*testing.T
	ctx     context.Context
	root    *supervisor.Root
	reader  *metric.ManualReader
	spans   *tracetest.SpanRecorder
	meters  *metric.MeterProvider
	tracers *trace.TracerProvider
}

func newRig(t *testing.T) *rig {
	r := newProviders(t)
	r.root = kafkatest.Root(t, supervisor.Config{MeterProvider: r.meters, TracerProvider: r.tracers})
	return r
}

func newProviders(t *testing.T) *rig {
	r := &rig{T: t, ctx: kafkatest.Patience(t), reader: metric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	r.meters = metric.NewMeterProvider(metric.WithReader(r.reader), metric.WithCardinalityLimit(0))
	r.tracers = trace.NewTracerProvider(trace.WithSpanProcessor(r.spans))
	return r
}

func (r *rig) start() { require.NoError(r, r.root.Start(r.ctx)) }

func (r *rig) stop() {
	_, err := r.root.Stop(r.ctx)
	require.NoError(r, err)
}

func newKind(root *supervisor.Root, name string, handle func(context.Context, string) error) *actors.Kind[string, struct{}] {
	actor := actors.Func[string, struct{}](func(ctx context.Context, m string) (struct{}, error) { return struct{}{}, handle(ctx, m) })
	return actors.New(root, name, func(string) actors.Func[string, struct{}] { return actor }, actors.Config{})
}

func succeed(context.Context, string) error { return nil }

// series maps a metric's name and labels to its value, or to a histogram's count.
type series map[string]float64

func (r *rig) collect() series {
	var all metricdata.ResourceMetrics
	require.NoError(r, r.reader.Collect(r.ctx, &all))
	found := series{}
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				note(found, m.Name, data.DataPoints...)
			case metricdata.Gauge[int64]:
				note(found, m.Name, data.DataPoints...)
			case metricdata.Gauge[float64]:
				note(found, m.Name, data.DataPoints...)
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					note(found, m.Name, metricdata.DataPoint[int64]{Attributes: p.Attributes, Value: int64(p.Count)})
				}
			default:
				r.Fatalf("%s is a %T", m.Name, data)
			}
		}
	}
	return found
}

func note[N int64 | float64](found series, name string, points ...metricdata.DataPoint[N]) {
	for _, p := range points {
		found[name+describe(p.Attributes.ToSlice())] = float64(p.Value)
	}
}

func describe(attributes []attribute.KeyValue) string {
	var text strings.Builder
	for _, a := range attributes {
		fmt.Fprintf(&text, "|%s=%v", a.Key, a.Value.AsInterface())
	}
	return text.String() + "|"
}

// sum adds up a metric's series that have all the labels. It is -1 if there is none.
func (s series) sum(name string, labels ...string) int {
	total := -1
	for id, value := range s {
		matches := strings.HasPrefix(id, name+"|")
		for _, l := range labels {
			matches = matches && strings.Contains(id, "|"+l+"|")
		}
		if matches {
			total = max(total, 0) + int(value)
		}
	}
	return total
}

// requireDiscreet fails if any series or span holds the text.
func (r *rig) requireDiscreet(text string) {
	for id := range r.collect() {
		require.NotContains(r, id, text)
	}
	for _, span := range r.spans.Ended() {
		require.NotContains(r, fmt.Sprint(span.Name(), describe(span.Attributes()), span.Status(), span.Events()), text)
	}
}
