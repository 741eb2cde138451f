package telemetry

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

func destination(system, name string) *labels {
	return label(semconv.MessagingSystemNameKey.String(cmp.Or(system, "other")), semconv.MessagingDestinationName(name))
}

// Producer is the telemetry of a producer.
type Producer struct {
	tracer trace.Tracer
	send   operation
}

// Producer describes one that publishes to the named topic, streams or queue.
func (t *Telemetry) Producer(system, name string) *Producer {
	if t == nil {
		return nil
	}
	l := destination(system, name).operation("send", semconv.MessagingOperationTypeSend)
	return &Producer{t.tracer, operation{name: "send " + name, labels: l, duration: t.client, count: t.sent}}
}

// Send begins the publication of a message.
func (p *Producer) Send(ctx context.Context) (context.Context, Span) {
	if p == nil {
		return ctx, Span{}
	}
	return p.send.begin(ctx, p.tracer, trace.SpanKindProducer, p.send.labels)
}

// Writer is the telemetry of a batch writer.
type Writer struct {
	t      *Telemetry
	labels *labels
}

// Writer reports pending at each collection.
func (t *Telemetry) Writer(name string, pending func() int) *Writer {
	if t == nil {
		return nil
	}
	l := label(writerKey.String(name))
	t.watch(func(_ context.Context, o metric.Observer) { o.ObserveInt64(t.pending, int64(pending()), l) })
	return &Writer{t, l}
}

// Flush times write, which returns the error of a batch as a whole, and then counts the results.
func (w *Writer) Flush(results []error, write func() error) error {
	if w == nil {
		return write()
	}
	began := time.Now()
	failure := write()
	w.labels.after(failure).time(context.Background(), w.t.flush, began)
	rest := len(results)
	for _, err := range results {
		if err != nil {
			w.labels.after(err).count(w.t.written, 1)
			rest--
		}
	}
	w.labels.after(failure).count(w.t.written, rest)
	return failure
}
