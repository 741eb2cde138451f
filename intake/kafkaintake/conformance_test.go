package kafkaintake_test

import (
	"context"
	"testing"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/intaketest"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

func TestTheSourceConforms(t *testing.T) {
	const parts = 3
	intaketest.Run(t, intaketest.Harness{
		Durable: true, Keyless: true, Parts: parts,
		NewTopic: func(t testing.TB) intaketest.Topic {
			cluster := kafkatest.Cluster(t, parts)
			peer := kafkatest.Peer(t, cluster.ListenAddrs())
			return intaketest.Topic{
				Publish: func(ctx context.Context, messages []producer.Message) error {
					return kafkatest.Publish(ctx, peer, messages)
				},
				Attach: func(root *supervisor.Root, route intake.Route, demand intake.Config) {
					cfg := configFor(cluster)
					cfg.Intake = demand
					kafkaintake.New(root, cfg, route)
				},
			}
		},
	})
}
