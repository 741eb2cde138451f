package localfirst_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/intake/localfirst"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/resources/producer/redisproducer"
	"github.com/lull-go/lull/supervisor"
)

func TestAStopOnKafkaRepeatsNoLocalMessage(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "t"))
	require.NoError(t, err)
	defer cluster.Close()
	brokers := cluster.ListenAddrs()
	repeatsNothing(t, func(root *supervisor.Root) localfirst.Config {
		return localfirst.Config{
			Producer: kafkaproducer.New(root, kafkaproducer.Config{Brokers: brokers, Topic: "t"}),
			Intake: func(route intake.Route) *intake.Intake {
				return kafkaintake.New(root, kafkaintake.Config{Brokers: brokers, Topics: []string{"t"}, Group: "g"}, route)
			},
		}
	})
}

func TestAStopOnRedisRepeatsNoLocalMessage(t *testing.T) {
	addr, streams := "redis://"+miniredis.RunT(t).Addr()+"?allow_volatile=true", []string{"s0", "s1"}
	repeatsNothing(t, func(root *supervisor.Root) localfirst.Config {
		return localfirst.Config{
			Producer: redisproducer.New(root, redisproducer.Config{Addr: addr, Streams: streams}),
			Intake: func(route intake.Route) *intake.Intake {
				return redisintake.New(root, redisintake.Config{Addr: addr, Streams: streams, Group: "g"}, route)
			},
		}
	})
}

// repeatsNothing runs two lives of a service. Each stops as soon as a message has gone locally.
func repeatsNothing(t *testing.T, broker func(*supervisor.Root) localfirst.Config) {
	const most = 2000
	handled, next := make(chan actors.Origin, 2*most), 0
	for range 2 {
		root := supervisor.New(supervisor.Config{})
		t.Cleanup(func() { _, _ = root.Force() })
		kind := actors.New(root, "test", func(string) actors.Func[int, struct{}] {
			return func(ctx context.Context, _ int) (struct{}, error) {
				origin, _ := actors.OriginOf(ctx)
				handled <- origin
				return struct{}{}, nil
			}
		}, actors.Config{})
		bus := localfirst.New(root, "test", intake.To(kind, intake.JSON[int]), broker(root))
		require.NoError(t, root.Start(t.Context()))
		for local := false; !local; next++ {
			require.Less(t, next, most, "no message went locally")
			require.NoError(t, bus.Publish(t.Context(), producer.Message{Key: "a", Value: []byte(strconv.Itoa(next))}))
			origin := <-handled
			require.Equal(t, strconv.Itoa(next), string(origin.Payload))
			local = strings.HasPrefix(origin.Source, "bus ")
		}
		_, err := root.Stop(t.Context())
		require.NoError(t, err)
		require.Empty(t, handled)
	}
}
