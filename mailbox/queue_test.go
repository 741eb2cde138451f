package mailbox_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/mailbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestQueuesThatShareBuffersKeepOrderAndKeepViewsIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var buffers mailbox.Buffers[int]
		var lanes [3]struct {
			queue       mailbox.Queue[int]
			model, view []int
		}
		lane, next := &lanes[0], 1
		t.Repeat(map[string]func(*rapid.T){
			"switch": func(t *rapid.T) { lane = &lanes[rapid.IntRange(0, 2).Draw(t, "lane")] },
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 40).Draw(t, "items") {
					lane.queue.Push(next, &buffers, len(lane.view) > 0)
					lane.model, next = append(lane.model, next), next+1
				}
			},
			"view": func(t *rapid.T) {
				limit := rapid.IntRange(1, 64).Draw(t, "limit")
				lane.view = lane.queue.Front(limit)
				require.LessOrEqual(t, len(lane.view), limit)
				require.Equal(t, len(lane.model) == 0, len(lane.view) == 0)
			},
			"drop": func(t *rapid.T) {
				n := len(lane.view) - rapid.IntRange(0, len(lane.view)).Draw(t, "kept")
				lane.queue.Drop(n, &buffers)
				lane.model, lane.view = lane.model[n:], nil
			},
			"": func(t *rapid.T) {
				for i := range lanes {
					l := &lanes[i]
					var items []int
					for _, item := range l.queue.All {
						items = append(items, item)
					}
					if l.queue.Len() != len(l.model) || !slices.Equal(items, l.model) || !slices.Equal(l.view, l.model[:len(l.view)]) {
						t.Fatalf("lane %d holds %v with the view %v, and should hold %v", i, items, l.view, l.model)
					}
				}
			},
		})
	})
}

func TestAnEmptyQueueHoldsNoMemoryAndReusesRings(t *testing.T) {
	var queue mailbox.Queue[int]
	var buffers mailbox.Buffers[int]
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		for n := range 100 {
			queue.Push(n, &buffers, false)
		}
		queue.Drop(100, &buffers)
	}))
	assert.Zero(t, queue)
}
