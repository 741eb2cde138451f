//go:build integration

package redis_test

import (
	"testing"
	"time"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/intaketest"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/internal/redisclient"
	"github.com/lull-go/lull/supervisor"
)

func TestTheIntakeKeepsTheContractOfEverySource(t *testing.T) {
	shared := newRig(t, 0)
	intaketest.Run(t, intaketest.Harness{
		Durable: true, Keyless: true, Parts: 2, Redelivery: 10 * time.Second,
		NewTopic: func(testing.TB) intaketest.Topic {
			r := &rig{admin: shared.admin, streams: redisclient.Streams{servers.Name(), servers.Name()}}
			return intaketest.Topic{Publish: r.add, Attach: func(root *supervisor.Root, route intake.Route, cfg intake.Config) {
				redisintake.New(root, redisintake.Config{Addr: shared.server.URL, Streams: r.streams, Group: group, Intake: cfg}, route)
			}}
		},
	})
}
