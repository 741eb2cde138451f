package saga

import (
	"context"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/saga/internal/effect"
)

// ErrGaveUp marks the outcome of a call that ran out of time. It may have taken effect.
var ErrGaveUp = effect.ErrGaveUp

type effects[I any] = effect.List[I] //nolint:unused // embedded for effect.Of

// Reaction gathers what follows from one of a saga's events. Commands and calls run in order,
// and before those of the saga's later events. Timers wait for none of them.
type Reaction[I any] struct{ effects[I] } //nolint:unused // effect.Of reads it

// Send sends a command, from [aggregate.Kind.To], that takes effect exactly once. Outcome is given
// nil or the rejection, and its result is the saga's next input. With a nil outcome there is none.
func (r *Reaction[I]) Send(command aggregate.Addressed, outcome func(rejection error) I) {
	step := effect.Step[I]{Command: command}
	if outcome != nil {
		step.Outcome = func(_ string, rejection error) I { return outcome(rejection) }
	}
	effect.Of(r).Add(step)
}

// Call calls something outside, and makes its result the saga's next input. The id is the same on
// every attempt: pass it on as an idempotency key, as a crash can repeat a call that succeeded.
//
// An error is retried with back-off, unless it is a rejection (see actors.Reject), of which failed
// makes the next input. With a nil failed the call must succeed: a rejection is retried too.
func (r *Reaction[I]) Call(name string, call func(ctx context.Context, id string) (I, error), failed func(id string, err error) I) {
	effect.Of(r).Add(effect.Step[I]{Name: name, Call: call, Outcome: failed})
}

// CallWithin is [Reaction.Call] with a limit. Once d has passed since the event, as a d of 0 or less
// has already, failed is given [ErrGaveUp], and the id with which to void what the call may have
// done. If failed is nil the call is not made, and the saga's effects wait for a release that has one.
func (r *Reaction[I]) CallWithin(name string, d time.Duration, call func(ctx context.Context, id string) (I, error), failed func(id string, err error) I) {
	effect.Of(r).Add(effect.Step[I]{Name: name, Limited: true, Within: d, Call: call, Outcome: failed})
}

// After gives the saga an input once d has passed since the event. The timer survives restarts,
// holds no stop, and replaces any that the saga has under that name. It can race an event that
// cancels it, so Decide should ignore an input that comes too late.
func (r *Reaction[I]) After(name string, d time.Duration, input I) {
	effect.Of(r).Set(effect.Timer[I]{Name: name, After: d, Input: input})
}

// Cancel cancels the saga's timer with that name, if it has one.
func (r *Reaction[I]) Cancel(name string) {
	effect.Of(r).Set(effect.Timer[I]{Name: name, Cancel: true})
}
