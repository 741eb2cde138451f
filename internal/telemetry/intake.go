package telemetry

import (
	"context"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

// decodeSample is the number of records for each whose decoding is timed.
const decodeSample = 16

// Source describes an intake.
type Source struct {
	Name, System, Destination, Group string
	// Parts calls part for each partition, stream or queue that is being read. A lag may be -1.
	Parts func(part func(name string, held, room int, lag int64))
	// Outages returns how many of its calls are failing now.
	Outages func() int
}

// Intake is the telemetry of an intake.
type Intake struct {
	t                                            *Telemetry
	labels, poll, ack, process, done, handedBack *labels
}

// Intake reports the source's state at each collection.
func (t *Telemetry) Intake(s Source) *Intake {
	if t == nil {
		return nil
	}
	l := label(intakeKey.String(s.Name))
	t.watch(func(_ context.Context, o metric.Observer) {
		o.ObserveInt64(t.outages, int64(s.Outages()), l)
		s.Parts(func(name string, held, room int, lag int64) {
			part := l.with(partKey.String(name))
			o.ObserveInt64(t.held, int64(held), part)
			if o.ObserveInt64(t.room, int64(room), part); lag >= 0 {
				o.ObserveInt64(t.lag, lag, part)
			}
		})
	})
	broker := l.with(destination(s.System, s.Destination).list...)
	if s.Group != "" {
		broker = broker.with(semconv.MessagingConsumerGroupName(s.Group))
	}
	return &Intake{
		t: t, labels: l,
		poll:       broker.operation("poll", semconv.MessagingOperationTypeReceive),
		ack:        broker.operation("ack", semconv.MessagingOperationTypeSettle),
		process:    broker.operation("process", semconv.MessagingOperationTypeProcess),
		done:       l.with(outcomeKey.String("acknowledged")),
		handedBack: l.with(outcomeKey.String("handed_back")),
	}
}

// Now is the time for Polled and Acknowledged.
func (in *Intake) Now() (now time.Time) {
	if in != nil {
		now = time.Now()
	}
	return now
}

// Polled records a fetch. One that ends because ctx has is no failure.
func (in *Intake) Polled(ctx context.Context, began time.Time, records int, err error) {
	if in != nil {
		in.poll.count(in.t.consumed, records)
		in.called(ctx, in.poll, began, err)
	}
}

// Acknowledged records one attempt to settle a batch.
func (in *Intake) Acknowledged(ctx context.Context, began time.Time, err error) {
	if in != nil {
		in.called(ctx, in.ack, began, err)
	}
}

func (in *Intake) called(ctx context.Context, l *labels, began time.Time, err error) {
	if err == nil || ctx.Err() == nil {
		l.after(err).time(context.Background(), in.t.client, began)
	}
}

// Settled counts the records of a batch that the source has taken.
func (in *Intake) Settled(done, handedBack int) {
	if in != nil {
		in.done.count(in.t.settled, done)
		in.handedBack.count(in.t.settled, handedBack)
	}
}

// Decoding is the time for Decoded, or zero for a record that is not in the sample.
func (in *Intake) Decoding() time.Time {
	if in == nil || rand.N(decodeSample) != 0 {
		return time.Time{}
	}
	return time.Now()
}

// Decoded records an attempt to decode.
func (in *Intake) Decoded(began time.Time, err error) {
	if !began.IsZero() {
		in.labels.time(context.Background(), in.t.decode, began)
	}
	if in != nil && err != nil {
		in.labels.after(err).count(in.t.undecoded, 1)
	}
}

// arrival is a record's parent span, valid or not, and the intake that the record came through. It
// poses as the span because that is all that a mailbox keeps of a sender's context.
type arrival struct {
	trace.Span
	intake *Intake
}

// Arrive makes the span of a record sent with ctx name this intake, and begin a trace if need be.
func (in *Intake) Arrive(ctx context.Context) context.Context {
	if in == nil || in.t.tracer == nil {
		return ctx
	}
	return trace.ContextWithSpan(ctx, arrival{trace.SpanFromContext(ctx), in})
}

// Subscription reports lag at each collection, whenever it is known.
func (t *Telemetry) Subscription(name string, lag func(context.Context) (_ time.Duration, known bool)) {
	if t == nil {
		return
	}
	l := label(intakeKey.String(name))
	t.watch(func(ctx context.Context, o metric.Observer) {
		ctx, cancel := context.WithTimeout(ctx, time.Second) // a store's outage must not hide the other metrics
		defer cancel()
		if age, known := lag(ctx); known {
			o.ObserveFloat64(t.logLag, age.Seconds(), l)
		}
	})
}
