package policy

import (
	"errors"
	"fmt"
)

// The marks that change what happens to a failed message. They survive wrapping, and
// [errors.Is] finds them.
var (
	// ErrUnavailable marks the failure of a dependency. The message is not at fault, so it is
	// retried for as long as it takes and uses no attempt.
	ErrUnavailable = errors.New("unavailable")
	// ErrMalformed marks a message that can never be handled. It gets no retries.
	ErrMalformed = errors.New("malformed message")
	// ErrUnknownType marks a message that a newer release may understand. It parks its key.
	ErrUnknownType = errors.New("unknown message type")
)

// Unavailable marks err with [ErrUnavailable]. It returns nil for nil.
func Unavailable(err error) error { return mark(ErrUnavailable, err) }

// Malformed marks err with [ErrMalformed]. It returns nil for nil.
func Malformed(err error) error { return mark(ErrMalformed, err) }

func mark(with, err error) error {
	if err == nil || errors.Is(err, with) {
		return err
	}
	return fmt.Errorf("%w: %w", with, err)
}

// PanicError is a recovered panic.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }
