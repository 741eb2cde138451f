package resources

import (
	"errors"
	"fmt"
)

// The errors of a write. Every failure of a whole batch, or of the writer, matches exactly one of
// the first two.
var (
	// ErrNotWritten means that the item was not stored and never will be.
	ErrNotWritten = errors.New("not written")
	// ErrOutcomeUnknown means that the item was sent, and may be stored now or later.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrTooLarge refuses an item that no batch could hold.
	ErrTooLarge = errors.New("too large")
	// ErrFull refuses an item that cannot wait for room.
	ErrFull = errors.New("too many items are pending")
)

// writeError matches its fate and whatever its cause does, but never the other fate. So it has no
// Unwrap: the cause may be another write's failure, as when that has cancelled an errgroup.
type writeError struct {
	writer      string
	fate, cause error
}

func (e *writeError) Error() string {
	if errors.Is(e.cause, e.fate) {
		return fmt.Sprintf("%s: %v", e.writer, e.cause)
	}
	return fmt.Sprintf("%s: %v: %v", e.writer, e.fate, e.cause)
}

func (e *writeError) Is(target error) bool {
	if target == ErrNotWritten || target == ErrOutcomeUnknown {
		return target == e.fate
	}
	return errors.Is(e.cause, target)
}

func (e *writeError) As(target any) bool { return errors.As(e.cause, target) }
