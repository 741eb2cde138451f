package lullfx

import (
	"context"

	"go.uber.org/fx"
)

// lifecycle keeps the runtime's hook behind all others. Fx runs hooks in the order appended and
// cannot move one, so each is followed by a copy of the runtime's, and only the last copy acts.
type lifecycle struct {
	fx.Lifecycle
	owner  *owner
	copies int
	acting int // the last copy as start-up began: fx runs no hook that is appended later
}

func newLifecycle(inner fx.Lifecycle, o *owner) fx.Lifecycle {
	l := &lifecycle{Lifecycle: inner, owner: o}
	l.Append(fx.Hook{OnStart: func(context.Context) error { l.acting = l.copies; return nil }, OnStop: o.release})
	return l
}

func (l *lifecycle) Append(hook fx.Hook) {
	l.Lifecycle.Append(hook)
	l.copies++
	this := l.copies
	l.Lifecycle.Append(fx.Hook{
		OnStart: func(ctx context.Context) error {
			if this != l.acting {
				return nil
			}
			return l.owner.start(ctx)
		},
		OnStop: func(ctx context.Context) error {
			if this != l.acting {
				return nil
			}
			return l.owner.stop(ctx)
		},
	})
}
