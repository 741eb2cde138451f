// Package producer publishes to a broker in batches. The subpackages make a [Producer] for Kafka,
// Redis Streams and SQS. A producer is a resource: it flushes after every handler has ended.
package producer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/internal/telemetry"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// IDHeader is the header in which a message's id travels.
const IDHeader = "message-id"

// Message is what a producer publishes.
type Message struct {
	// Key keeps messages in order, and picks the actor that handles them.
	Key     string
	Value   []byte
	Headers []actors.Header
	// ID lets an aggregate know a repeat. The default is the [IDHeader], or else a random id. A
	// handler that may be retried should derive it from the message that it is handling.
	ID string
}

// Size returns the bytes of the key, value and headers.
func (m Message) Size() int {
	bytes := len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		bytes += len(h.Name) + len(h.Value)
	}
	return bytes
}

// Producer publishes to one topic, set of streams or queue. It is safe for concurrent use.
//
// A failure matches [resources.ErrNotWritten] or [resources.ErrOutcomeUnknown] where that is known.
// It is marked [policy.ErrMalformed] if the broker could never take the message, and
// [policy.ErrUnavailable] otherwise.
type Producer struct {
	writer    *resources.Writer[Message]
	telemetry *telemetry.Producer // or nil
}

// Broker describes where a producer publishes. Only Name is required.
type Broker struct {
	// Name stands in errors and reports. It must hold no secret.
	Name string
	// System is the sort of broker, such as "kafka", for telemetry.
	System string
	// Destination is the topic, streams or queue, for telemetry. Default Name.
	Destination string
	// Validate returns the mistakes in the configuration.
	Validate func() error
	// Open runs during start-up, before any message is written.
	Open func(context.Context) error
}

// New returns a producer on a broker's batch call, and registers it with the root. The messages
// given to cfg.Write have their ID set, and in their headers. Size and Key have defaults.
func New(root *supervisor.Root, broker Broker, cfg resources.WriterConfig[Message]) *Producer {
	if cfg.Size == nil {
		cfg.Size = Message.Size
	}
	if cfg.Key == nil {
		cfg.Key = func(m Message) string { return cmp.Or(m.Key, m.ID) }
	}
	resources.Add(root, resources.Resource{Name: broker.Name, Validate: broker.Validate, Open: broker.Open})
	return &Producer{
		writer:    resources.NewWriter(root, broker.Name, cfg),
		telemetry: host.Telemetry(root).Producer(broker.System, cmp.Or(broker.Destination, broker.Name)),
	}
}

// Publish returns once the broker has stored the message, whose bytes must not change afterwards.
// The trace in ctx travels with it.
func (p *Producer) Publish(ctx context.Context, m Message) error {
	ctx, span := p.telemetry.Send(ctx)
	err := mark(p.writer.Write(ctx, Stamp(ctx, m)))
	span.End(err)
	return err
}

// Submit queues a message, as [resources.Writer.Submit] does. One key's messages go in order, but
// a later one is still sent if an earlier one fails.
func (p *Producer) Submit(ctx context.Context, m Message, done func(error)) error {
	ctx, span := p.telemetry.Send(ctx)
	if tell := done; tell != nil {
		done = func(err error) {
			err = mark(err)
			span.End(err)
			tell(err)
		}
	}
	err := mark(p.writer.Submit(ctx, Stamp(ctx, m), done))
	if err != nil || done == nil {
		span.End(err)
	}
	return err
}

// Stamp returns a message as it is published: with its ID set, and with that and the trace in ctx
// among its headers. Stamping it again changes nothing.
func Stamp(ctx context.Context, m Message) Message {
	given := actors.Origin{Headers: m.Headers}
	if m.ID = cmp.Or(m.ID, given.Header(IDHeader)); m.ID == "" {
		m.ID = rand.Text()
	}
	m.Headers = append(make([]actors.Header, 0, len(m.Headers)+2), m.Headers...)
	m.Headers = slices.DeleteFunc(m.Headers, func(h actors.Header) bool { return h.Name == IDHeader })
	m.Headers = append(m.Headers, actors.Header{Name: IDHeader, Value: []byte(m.ID)})
	if parent := traceparent.Of(ctx); parent != "" && given.Header(traceparent.Header) == "" {
		m.Headers = append(m.Headers, actors.Header{Name: traceparent.Header, Value: []byte(parent)})
	}
	return m
}

func mark(err error) error {
	if errors.Is(err, resources.ErrTooLarge) || errors.Is(err, policy.ErrMalformed) {
		return policy.Malformed(err)
	}
	return policy.Unavailable(err)
}
