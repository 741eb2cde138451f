// Package keybench holds the workloads of lull bench that measure lull alone, with millions of keys:
// how soon a force closes their mailboxes, and its memory as they come and go.
package keybench

import (
	"context"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/supervisor"
)

// Workloads returns the workloads, with lull's targets.
func Workloads() []bench.Workload {
	return []bench.Workload{force(1_000_000), churn(5_000_000, actors.Config{})}
}

// numbered is a kind whose messages are the numbers of package tally.
type numbered = actors.Kind[int, struct{}]

// handler has no state, so all keys share one.
type handler func(number int)

func (handle handler) Receive(_ context.Context, number int) (struct{}, error) {
	handle(number)
	return struct{}{}, nil
}

func newKind(root *supervisor.Root, cfg actors.Config, handle handler) *numbered {
	return actors.New(root, "bench", func(string) handler { return handle }, cfg)
}
