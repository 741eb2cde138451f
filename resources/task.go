package resources

import (
	"context"
	"fmt"

	"github.com/lull-go/lull/internal/guard"
)

// task is a call of a resource's function, which may outlast whoever waits for it.
type task struct {
	done chan struct{}
	err  error
	cut  bool // it failed after its context had ended
}

func begin(ctx context.Context, verb, name string, fn func(context.Context) error) *task {
	t := &task{done: make(chan struct{})}
	go func() {
		defer close(t.done)
		if fn == nil {
			return
		}
		if err := guard.Call(func() error { return fn(ctx) }); err != nil {
			t.err, t.cut = fmt.Errorf("%s %s: %w", verb, name, err), ctx.Err() != nil
		}
	}()
	return t
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// unfinished reports whether the task is still running, or gave up when its context ended.
func (t *task) unfinished() bool { return !t.ended() || t.cut }

// wait reports whether the task ended before ctx did.
func (t *task) wait(ctx context.Context) bool {
	select {
	case <-t.done:
	case <-ctx.Done():
	}
	return t.ended()
}
