package actors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/lull-go/lull/supervisor/policy"
)

// DeadLetterSink stores messages that could not be handled. A message is acknowledged only after
// Put has returned nil, so the letter must be durable by then.
type DeadLetterSink interface {
	Put(ctx context.Context, letter DeadLetter) error
}

// DeadLetterStore is a sink whose letters can be read back, and so redriven.
type DeadLetterStore interface {
	DeadLetterSink
	// List returns up to limit letters, oldest first, each with its Ref. It begins after the letter
	// whose Ref is after, even if that has been removed, or with the oldest if after is empty.
	List(ctx context.Context, after string, limit int) ([]DeadLetter, error)
	// Get returns the letter with a Ref, or [ErrNoLetter] if it is not there or has been removed.
	Get(ctx context.Context, ref string) (DeadLetter, error)
	// Remove takes a letter out for good. Removing it twice is harmless.
	Remove(ctx context.Context, ref string) error
}

// ErrNoLetter refuses a ref that names no letter in a [DeadLetterStore].
var ErrNoLetter = errors.New("no such dead letter")

// DeadLetter is a message that could not be handled, and why.
type DeadLetter struct {
	// Ref identifies the letter in a sink that can list its letters. Put ignores it.
	Ref      string
	Time     time.Time
	Kind     string
	Error    string
	Attempts int
	// Origin is the record. For a message sent in process, Source is the message's Go type,
	// Payload its JSON, and ID what its RequestID method returns, if it has one.
	Origin
	// Text is a message sent in process as %+v prints it, as JSON leaves out unexported fields.
	Text string
}

func newLetter[M, R any](c *cell[M, R], e *envelope[M, R], cause error, h policy.History) (DeadLetter, error) {
	letter := DeadLetter{Time: time.Now().UTC(), Kind: c.kind.name, Error: cause.Error(), Attempts: max(h.Attempts, 1)}
	if !e.counted() {
		letter.Origin = e.ticket.parcel.Origin()
		return letter, nil
	}
	payload, err := json.Marshal(e.message)
	if err != nil {
		return letter, fmt.Errorf("encode the message: %w", err)
	}
	letter.Origin = Origin{Source: fmt.Sprintf("%T", e.message), Key: c.key, Payload: payload}
	letter.Text = fmt.Sprintf("%+v", e.message)
	if m, ok := any(e.message).(interface{ RequestID() string }); ok {
		letter.ID = m.RequestID()
	}
	return letter, nil
}
