package projection

import (
	"context"
	"fmt"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/internal/subscription"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor/policy"
)

// applier is a projection's one actor. It outlives restarts, to remember a half-applied entry.
type applier[T any] struct {
	model[T]
	handlers map[string]Handler[T]

	// The entry last begun, and how many of its events the read model has.
	run     *subscription.Run
	at      eventstore.Position
	applied int
}

type call = actors.Call[subscription.Item, struct{}]

// Receive makes an applier an [actors.Actor]. Its kind calls ReceiveBatch.
func (a *applier[T]) Receive(ctx context.Context, item subscription.Item) (struct{}, error) {
	calls := []call{{Context: ctx, Message: item}}
	a.ReceiveBatch(ctx, calls)
	return struct{}{}, calls[0].Err
}

// ReceiveBatch applies entries in one update, up to the first that fails.
func (a *applier[T]) ReceiveBatch(ctx context.Context, calls []call) int {
	run := calls[0].Message.Run
	for calls[len(calls)-1].Message.Run != run {
		calls = calls[:len(calls)-1]
	}
	done := 0
	var failure error
	err := a.update(ctx, run, calls[len(calls)-1].Message.Position, func(model T) error {
		for ; done < len(calls); done++ {
			if failure = a.apply(&calls[done], model); failure != nil {
				break
			}
		}
		return failure
	})
	switch {
	case err == nil:
		return len(calls)
	case failure == nil:
		// The update may have been committed. A new term learns that from the checkpoint.
		run.End()
		calls[0].Err = policy.Unavailable(subscription.Failure(err))
		return 1
	case a.atomic && done > 0:
		return a.ReceiveBatch(ctx, calls[:done]) // they were rolled back with it
	default:
		calls[done].Err = subscription.Failure(failure)
		return done + 1
	}
}

func (a *applier[T]) apply(c *call, model T) error {
	item := &c.Message
	h, wanted := a.handlers[item.Stream.Kind]
	if !wanted {
		return nil
	}
	if a.atomic || a.run != item.Run || a.at != item.Position {
		a.run, a.at, a.applied = item.Run, item.Position, 0
	}
	err := guard.Call(func() error { return h.apply(c.Context, model, item.Entry, &a.applied) })
	if err != nil {
		return fmt.Errorf("project record %d of %s %q: %w", item.Seq, item.Stream.Kind, item.Stream.Key, err)
	}
	return nil
}
