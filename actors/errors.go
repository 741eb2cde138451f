package actors

import (
	"errors"
	"fmt"

	"github.com/lull-go/lull/supervisor/policy"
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

// relay returns a handler's error as its caller should see it, without two marks that would be
// false there. [ErrNotHandled] is about an Ask that the handler made, and this message did run. A
// panic must not restart a calling handler that returns it in turn.
func relay(err error, toHandler bool) error {
	if err == nil {
		return nil
	}
	_, panicked := errors.AsType[*policy.PanicError](err)
	if hidePanic := panicked && toHandler; hidePanic || errors.Is(err, ErrNotHandled) {
		return &relayedError{err, hidePanic}
	}
	return err
}

type relayedError struct {
	error
	hidePanic bool
}

func (r *relayedError) Is(target error) bool {
	return target != ErrNotHandled && errors.Is(r.error, target)
}

func (r *relayedError) As(target any) bool {
	if _, wantsPanic := target.(**policy.PanicError); wantsPanic && r.hidePanic {
		return false
	}
	return errors.As(r.error, target)
}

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
