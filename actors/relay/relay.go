// Package relay publishes stored events to a broker. It follows the store's log, so a crash between
// an append and its publication loses nothing.
package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/subscription"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// The headers of a published event, besides its id, its trace, [aggregate.CorrelationHeader] and
// [aggregate.CausationHeader].
const (
	KindHeader    = "kind"    // the aggregate's kind
	EventHeader   = "event"   // the event's stored name
	VersionHeader = "version" // its place in its aggregate's history, from 1
	TimeHeader    = "time"    // RFC 3339
)

// Publisher is where events go, such as a [*producer.Producer].
type Publisher interface {
	Publish(ctx context.Context, m producer.Message) error
}

// Relay is a running relay. Its methods are safe for concurrent use, in any process.
type Relay struct{ log *subscription.Subscription }

// New registers a relay of the named kinds' events. Each kind must be on the root, with the same
// store. One process runs it at a time.
//
// A message is one event as it was stored, under its aggregate's key. Each key's events are
// published in order and at least once; a repeat has the same id.
func New(root *supervisor.Root, name string, store eventstore.LogStore, to Publisher, kinds ...string) *Relay {
	var invalid error
	if name == "" || to == nil || len(kinds) == 0 {
		invalid = errors.New("a relay needs a name, a publisher and at least one kind")
	}
	handle := actors.Func[subscription.Item, struct{}](func(ctx context.Context, item subscription.Item) (struct{}, error) {
		if !item.Wanted {
			return struct{}{}, nil
		}
		return struct{}{}, subscription.Failure(publish(ctx, to, item.Entry))
	})
	return &Relay{subscription.New(root, subscription.Config{
		Name: "relay " + name, Store: store, Kinds: kinds, LeavesNoGaps: true, Linger: subscription.Poll, Invalid: invalid,
		Key: func(s eventstore.Stream) string {
			if slices.Contains(kinds, s.Kind) {
				return subscription.StreamKey(s)
			}
			return ""
		},
	}, func(string) actors.Func[subscription.Item, struct{}] { return handle })}
}

// Wait returns once every event that was confirmed before the call has been published.
func (r *Relay) Wait(ctx context.Context) error { return r.log.Wait(ctx) }

// Lag returns the age of the oldest command whose events may not have been published, or 0.
func (r *Relay) Lag(ctx context.Context) (time.Duration, error) { return r.log.Lag(ctx) }

// publish waits for each event before it sends the next, so a failure cannot reorder them.
func publish(ctx context.Context, to Publisher, entry eventstore.Entry) error {
	commit, err := entry.Decode()
	if err != nil {
		return err
	}
	ctx = traceparent.Into(ctx, commit.Trace)
	stream := entry.Stream
	for i, event := range commit.Events {
		version := commit.Version - int64(len(commit.Events)-1-i)
		m := producer.Message{
			Key: stream.Key, Value: event.Data(),
			ID: subscription.DeriveID(stream.Kind, stream.Key, entry.RequestID, version, "relay"),
		}
		for _, h := range [...][2]string{
			{KindHeader, stream.Kind},
			{EventHeader, event.Name},
			{VersionHeader, strconv.FormatInt(version, 10)},
			{TimeHeader, commit.Time().Format(time.RFC3339Nano)},
			{aggregate.CorrelationHeader, commit.Correlation},
			{aggregate.CausationHeader, commit.Causation},
		} {
			m.Headers = append(m.Headers, actors.Header{Name: h[0], Value: []byte(h[1])})
		}
		if err := to.Publish(ctx, m); err != nil {
			return fmt.Errorf("publish event %d of %s %q: %w", version, stream.Kind, stream.Key, err)
		}
	}
	return nil
}
