// Package aggregate runs event-sourced aggregates, an actor for each key.
//
// An aggregate is two pure functions: Decide turns a command into events, and Evolve applies an
// event to the state. The state stays in memory, so a warm command costs one write and no read.
// Nothing is answered before all that it rests on is durable, and any number of processes may share
// a store.
package aggregate

import (
	"reflect"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources/eventstore"
)

// Behavior describes an aggregate with state S, commands C and events E. A new aggregate's state is
// the zero S. Decide, Evolve and Events are required.
type Behavior[S, C, E any] struct {
	// Decide returns the events that a command causes. It must change nothing, and may be called
	// more than once for a command. Its error is a rejection: a final answer, which a repeat of the
	// request gets too. Only a panic, or an error with one of package policy's marks, is a failure.
	Decide func(Meta, S, C) ([]E, error)
	// Evolve returns the state after an event. It may change the state in place. It is given the event
	// as the codec brings it back, so a state is the same before and after a restart.
	Evolve func(S, E) S
	// Events holds a value of each type of event. An event is stored under its type's name, or
	// under what its EventName() string method returns. That name must never change its meaning.
	Events []E
	// Upcasts read events that were stored under other names, or in older shapes. Default none.
	Upcasts []Upcaster[E]
	// Codec encodes events and snapshots. Default JSON.
	Codec Codec
	// View trims the state that a caller gets a deep copy of. The cost of that copy grows with the
	// state, so a large one can leave out what callers do not need. It must change nothing. Default: the
	// whole state.
	View func(S) S
	// SnapshotEvery is the number of commands between snapshots. Default 256.
	SnapshotEvery int
	// SnapshotVersion keeps snapshots in use from one build of the program to the next, until it or
	// the structure of S changes. If you set it, raise it whenever Evolve or an upcast changes its
	// meaning. Default: none, so a build trusts only its own snapshots.
	SnapshotVersion int
	// Snapshots keeps the snapshots. Default: the event store.
	Snapshots eventstore.Snapshots
	// Actors holds the bounds, the failure policy and the dead-letter sink.
	Actors actors.Config
}

// Meta is what Decide can know besides the state and the command.
type Meta struct {
	Key string
	// Version is the number of events so far.
	Version int64
	// Time is now, in UTC, to the microsecond.
	Time time.Time
	Request
}

// Request identifies a command and what led to it. All of it is stored with the events.
type Request struct {
	// ID is the caller's request id, or a random one.
	ID string
	// Correlation names the flow that the command is part of. Without [CausedBy] it is ID.
	Correlation string
	// Causation names what directly caused the command. Without [CausedBy] it is ID.
	Causation string
	Metadata  map[string]string
}

// Result is the outcome of a command or a read. It shares no memory with the aggregate.
type Result[S, E any] struct {
	// Version is the number of events in the aggregate's history. It is 0 if there are none.
	Version int64
	// Events are those that the command caused.
	Events []E
	// State is the state at Version.
	State S
}

// Recorded is an event as it stands in a history.
type Recorded[E any] struct {
	Event E
	Key   string
	// Version is the event's place in the history, from 1.
	Version int64
	Time    time.Time
	Request
	// Trace is the W3C traceparent of the command, or "".
	Trace string
}

// Codec encodes events and states. Unmarshal is given a pointer.
type Codec interface {
	Marshal(value any) ([]byte, error)
	Unmarshal(data []byte, into any) error
}

// Upcaster reads one old sort of event. See [Upcast].
type Upcaster[E any] struct {
	name   string
	decode func(Codec, []byte) (E, error)
}

// Upcast reads the events stored under name as an Old, and converts them.
func Upcast[Old, E any](name string, convert func(Old) E) Upcaster[E] {
	return Upcaster[E]{name, func(codec Codec, data []byte) (event E, err error) {
		old, err := unmarshal[Old](codec, data, reflect.TypeFor[Old]())
		if err != nil {
			return event, err
		}
		return convert(old), nil
	}}
}
