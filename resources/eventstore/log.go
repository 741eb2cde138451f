package eventstore

import (
	"context"
	"errors"
	"time"
)

// ErrClaimed refuses a subscription's runner that is not, or is no longer, the one.
var ErrClaimed = errors.New("the subscription is claimed by another runner")

// Position is a place in a log. Positions are printable ASCII and sort as strings in the log's
// order. The empty one is before the first record.
type Position string

// Entry is a record and its place in the log.
type Entry struct {
	Position Position
	Stream   Stream
	Record
}

// Timer is a durable reminder.
type Timer struct {
	// ID is printable ASCII of up to 128 bytes, unique for the subscription.
	ID string
	// Due is kept to the millisecond.
	Due  time.Time
	Body []byte
}

// Log is every stream's records in one order, and what its subscriptions keep. Names and owners
// are text of up to 256 bytes.
type Log interface {
	// ReadLog returns up to limit entries after a position. Each stream's records come in order,
	// and no entry ever appears before one that has been returned. To that end it may hold back
	// confirmed appends while an earlier write is still open, and so return fewer than there are.
	ReadLog(ctx context.Context, after Position, limit int) ([]Entry, error)
	// Head returns the position of an entry at or after every confirmed append, or the empty one.
	Head(ctx context.Context) (Position, error)

	// Claim makes owner the subscription's one runner for the term, on the database's clock where
	// it has one, and returns the checkpoint. It fails with [ErrClaimed] while another owner's term
	// lasts. Claiming again renews, and a term of 0 lets go.
	Claim(ctx context.Context, name, owner string, term time.Duration) (Position, error)
	// SaveCheckpoint fails with [ErrClaimed] unless owner made the latest claim.
	SaveCheckpoint(ctx context.Context, name, owner string, at Position) error
	// Checkpoint returns the saved position, or the empty one.
	Checkpoint(ctx context.Context, name string) (Position, error)
	// Rewind empties the checkpoint and makes the claim nobody's. What was left of its term still
	// keeps every owner out, so that the old runner has stopped before a new one begins.
	Rewind(ctx context.Context, name string) error

	// SetTimer stores a timer, replacing one with the same id.
	SetTimer(ctx context.Context, name string, timer Timer) error
	// DeleteTimer removes a timer, if it is there.
	DeleteTimer(ctx context.Context, name, id string) error
	// Timers returns the limit timers that are due soonest, in that order.
	Timers(ctx context.Context, name string, limit int) ([]Timer, error)
}

// LogDriver is a database that keeps a log.
type LogDriver interface {
	Driver
	Log
}
