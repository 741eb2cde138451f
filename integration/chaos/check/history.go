// Package check compares what a service was sent with what it acknowledged, stored, projected and
// published. It imports nothing of lull's.
package check

import (
	"fmt"
	"time"
)

// Lane is the way by which a command arrives. A key's commands have an order within each lane.
type Lane string

// The lanes.
const (
	Broker Lane = "broker"
	HTTP   Lane = "http"
)

// Ref names a command. Seq counts from 1 for each key and lane.
type Ref struct {
	Key  string
	Lane Lane
	Seq  int
}

func (r Ref) String() string { return fmt.Sprintf("%s/%s/%d", r.Key, r.Lane, r.Seq) }

// Command is what a service is sent.
type Command struct {
	Ref
	// Delay holds the command up inside the service, so that others overtake it.
	Delay time.Duration
}

// Effect is the one event that a command causes, whether or not it is a repeat or out of turn.
type Effect struct {
	Ref
	// Before is how many effects the key's state showed when the command was decided.
	Before int64
}

// Event is an effect at its place in a key's history, from 1.
type Event struct {
	Effect
	Version int64
}

func (e Event) String() string { return fmt.Sprintf("%s at version %d", e.Ref, e.Version) }

// Copy is a read model or a topic, in the order in which it was written.
type Copy struct {
	Name   string
	Events []Event
	// MayRepeat is set where delivery is at least once.
	MayRepeat bool
	// IDs holds each event's message id, if the copy has them.
	IDs []string
}

// History is all that happened in a run that has come to rest.
type History struct {
	Sent []Ref
	// Unacknowledged counts the records that the broker would still deliver.
	Unacknowledged int
	// Answers are the successful HTTP responses.
	Answers []Event
	// Stored has each key's events in the store's order.
	Stored []Event
	Copies []Copy
}
