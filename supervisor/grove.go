package supervisor

import (
	"context"
	"sync"
	"time"

	"github.com/lull-go/lull/shutdown"
)

// grove ties a top-level group, and the groups within it, to the runtime's lifecycle.
type grove struct {
	root *Root
	// The parents of the workers' contexts, by [Until]. The last ends only on a force: a stop
	// reaches those workers through their group, in order.
	until [3]context.Context
	end   [3]context.CancelFunc

	mu      sync.Mutex
	halt    context.CancelFunc
	done    chan struct{} // nil until the start
	running map[string]int
}

func newGrove(root *Root) *grove {
	g := &grove{root: root, running: map[string]int{}}
	parent := context.Background()
	for _, point := range []Until{UntilStopped, UntilClosed, UntilSuspended} {
		g.until[point], g.end[point] = context.WithCancel(parent)
		parent = g.until[point]
	}
	return g
}

func (g *grove) start(top *Group) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var ctx context.Context
	ctx, g.halt = context.WithCancel(g.until[UntilStopped])
	g.done = make(chan struct{})
	go func() {
		defer close(g.done)
		if err := top.run(ctx); err != nil {
			g.root.Fail(err)
		}
	}()
}

func (g *grove) stop(ctx context.Context) error {
	g.mu.Lock()
	halt, done := g.halt, g.done
	g.mu.Unlock()
	if done == nil {
		return nil
	}
	halt()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// force cancels every worker, and names those that do not return in a moment.
func (g *grove) force(ctx context.Context) error {
	const moment = 50 * time.Millisecond
	g.end[UntilStopped]()
	ctx, cancel := context.WithTimeout(ctx, moment)
	defer cancel()
	_ = g.stop(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	for name, calls := range g.running {
		if calls > 0 {
			g.root.Abandon(shutdown.Unfinished{Part: shutdown.Component, Name: name, Reason: "still running"})
		}
	}
	return nil
}

func (g *grove) note(worker string, calls int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running[worker] += calls
}
