package intaketest_test

import (
	"context"
	"testing"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/intaketest"
	"github.com/lull-go/lull/intake/membus"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// A source's test tells the suite how to make a topic, attach an intake to it and publish to it.
func ExampleRun() {
	_ = func(t *testing.T) {
		intaketest.Run(t, intaketest.Harness{Keyless: true, NewTopic: func(testing.TB) intaketest.Topic {
			var bus *membus.Bus
			return intaketest.Topic{
				Attach: func(root *supervisor.Root, route intake.Route, cfg intake.Config) {
					bus = membus.New(root, "orders", route, membus.Config{Capacity: cfg.MaxRecords, MaxBytes: cfg.MaxBytes})
				},
				Publish: func(ctx context.Context, messages []producer.Message) error {
					for _, m := range messages {
						if err := bus.Publish(ctx, m); err != nil {
							return err
						}
					}
					return nil
				},
			}
		}})
	}
}
