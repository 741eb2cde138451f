package actors

import (
	"errors"
	"fmt"
)

// MaxKeyLength is the length of the longest key, in bytes.
const MaxKeyLength = 1024

// The errors of a send, besides supervisor.ErrNotStarted and supervisor.ErrStopping. Match them
// with [errors.Is].
var (
	// ErrBadKey refuses a key that is empty or longer than [MaxKeyLength].
	ErrBadKey = errors.New("bad key")
	// ErrFull refuses a send that cannot wait for room.
	ErrFull = errors.New("the mailbox is full")
	// ErrCycle refuses an Ask of a key that is itself waiting for the asker.
	ErrCycle = errors.New("the ask returns to its own key and could never be answered")
	// ErrNotHandled marks an Ask whose message never started and never will.
	ErrNotHandled = errors.New("the message was not handled")
	// ErrMaybeHandled marks an Ask that ended while its message was being handled.
	ErrMaybeHandled = errors.New("the message may have been handled")
	// ErrRejected marks a final business answer. See [Reject].
	ErrRejected = errors.New("rejected")
)

// Reject marks err as a final business answer, such as "insufficient funds". The message is
// acknowledged and never retried. The error keeps its text, and nil stays nil.
func Reject(err error) error {
	if err == nil {
		return nil
	}
	return rejection{err}
}

type rejection struct{ error }

func (r rejection) Unwrap() error      { return r.error }
func (rejection) Is(target error) bool { return target == ErrRejected }

// final reports whether a handler's result ends its message.
func final(err error) bool { return err == nil || errors.Is(err, ErrRejected) }

// CheckKey returns [ErrBadKey] unless key is one.
func CheckKey(key string) error {
	if key == "" || len(key) > MaxKeyLength {
		return badKey(len(key))
	}
	return nil
}

func badKey(length int) error {
	return fmt.Errorf("%w: it has %d bytes and must have 1 to %d", ErrBadKey, length, MaxKeyLength)
}
