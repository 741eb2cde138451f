package intaketest

import (
	"testing"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/internal/fakebroker"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/supervisor"
)

func harness(source func(*fakebroker.Queue) intake.Source) Harness {
	return Harness{Durable: true, Keyless: true, Traffic: 300, Around: fakeclock.Test, NewTopic: func(testing.TB) Topic {
		queue := new(fakebroker.Queue)
		return Topic{Publish: queue.Publish, Attach: func(root *supervisor.Root, route intake.Route, cfg intake.Config) {
			intake.New(root, source(queue), route, cfg)
		}}
	}}
}

func TestASoundSourcePasses(t *testing.T) {
	Run(t, harness(func(q *fakebroker.Queue) intake.Source { return q }))
}

func TestASourceThatHoldsBackAKeyInFlightPasses(t *testing.T) {
	Run(t, harness(func(q *fakebroker.Queue) intake.Source {
		q.Grouped = true
		return q
	}))
}
