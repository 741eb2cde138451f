package effect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
)

// ErrGaveUp marks the outcome of a call that ran out of time.
var ErrGaveUp = errors.New("the call did not succeed in time")

// attemptTimeout bounds one attempt at an outside call.
const attemptTimeout = time.Minute

// Step is a command, if Call is nil, or else an outside call.
type Step[I any] struct {
	Command aggregate.Addressed

	Name    string
	Limited bool
	Within  time.Duration // of the event, if Limited
	Call    func(ctx context.Context, id string) (I, error)

	// Outcome makes the input that follows a command, or a call that failed. If it is nil a
	// command has none, and a call goes on until it succeeds, as only an input records its end.
	Outcome func(id string, err error) I
}

// Check refuses a call that could be given up with no record of that.
func (s Step[I]) Check() error {
	if s.Limited && s.Outcome == nil {
		return fmt.Errorf("the call %q has a limit and a nil failed: give CallWithin the input that follows a failure", s.Name)
	}
	return nil
}

// Attempt tries the step once, a call under id and a command with the options. Age is the time
// since its event. After an error it is to be tried again. Otherwise it is over, and the input
// that follows is returned, if there is one.
func (s Step[I]) Attempt(ctx context.Context, id string, age func() time.Duration, request ...aggregate.Option) (*I, error) {
	if s.Call == nil {
		return s.send(ctx, id, request)
	}
	if err := s.Check(); err != nil {
		return nil, err
	}
	overdue := func() bool { return s.Limited && age() >= s.Within }
	if overdue() {
		return s.conclude(id, ErrGaveUp), nil
	}
	timeout := attemptTimeout
	if s.Limited {
		timeout = min(timeout, s.Within-age())
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch input, err := s.Call(ctx, id); {
	case err == nil:
		return &input, nil
	case errors.Is(err, actors.ErrRejected) && s.Outcome != nil:
		return s.conclude(id, err), nil
	case overdue():
		return s.conclude(id, fmt.Errorf("%w: %w", ErrGaveUp, err)), nil
	default:
		return nil, fmt.Errorf("call %s: %w", s.Name, err)
	}
}

func (s Step[I]) send(ctx context.Context, id string, request []aggregate.Option) (*I, error) {
	if s.Command.Ask == nil {
		return nil, errors.New("the reaction gave Call no function, or Send a command that is not from a kind's To")
	}
	// A key that no aggregate can have is as final as a rejection, and the saga can undo its work.
	err := actors.CheckKey(s.Command.Key)
	if err == nil {
		if err = s.Command.Ask(ctx, request...); err != nil && !errors.Is(err, actors.ErrRejected) {
			return nil, fmt.Errorf("send to %s %q: %w", s.Command.Kind, s.Command.Key, err)
		}
	}
	return s.conclude(id, err), nil
}

func (s Step[I]) conclude(id string, outcome error) *I {
	if s.Outcome == nil {
		return nil
	}
	return new(s.Outcome(id, outcome))
}
