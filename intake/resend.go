package intake

import (
	"context"
	"fmt"

	"github.com/lull-go/lull/actors"
)

// resender is how [actors.Kind.Resend] gets a record's dead letter through the intake's route.
type resender struct{ in *Intake }

func (r resender) Name() string { return r.in.Name() }

// Resend returns nil once the record has been dealt with.
func (r resender) Resend(ctx context.Context, origin actors.Origin) error {
	key, ended := origin.Key, make(ending, 1)
	if actors.CheckKey(key) != nil {
		key = newSeat(r.Name())
	}
	if err := r.in.route.direct(ctx, key, r.Name(), recordOf(origin), ended); err != nil {
		return err
	}
	select {
	case fate := <-ended:
		if fate != actors.Acknowledged {
			return fmt.Errorf("%s was handed back: %w", origin.Source, actors.ErrMaybeHandled)
		}
		return nil
	case <-ctx.Done():
		if len(ended) > 0 && <-ended == actors.Acknowledged {
			return nil
		}
		return fmt.Errorf("%w: %w", actors.ErrMaybeHandled, context.Cause(ctx))
	}
}

// ending is an escort that keeps the final fate.
type ending chan actors.Fate

func (ending) Begin() bool { return true }

func (e ending) Close(fate actors.Fate) {
	if fate != actors.Deferred {
		e <- fate
	}
}
