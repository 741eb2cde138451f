package kafkaintake_test

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/supervisor"
)

// certificates borrows the pair for the loopback address that package httptest has.
func certificates() (server, client *tls.Config) {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	return &tls.Config{Certificates: s.TLS.Certificates}, s.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestTLSAndSASLWork(t *testing.T) {
	server, client := certificates()
	r := newRig(t, 1, kfake.TLS(server), kfake.EnableSASL(), kfake.Superuser("PLAIN", "writer", "one"), kfake.Superuser("SCRAM-SHA-512", "reader", "two"))
	reader, err := scram.Mechanism(scram.SHA512, "reader", "two")
	require.NoError(t, err)
	var out *producer.Producer
	m := r.start(plan{
		tune: func(c *kafkaintake.Config) { c.TLS, c.SASL = client, reader },
		kind: func(root *supervisor.Root, _ *actors.Config) {
			out = kafkaproducer.New(root, kafkaproducer.Config{
				Brokers: r.ListenAddrs(), Topic: topic, TLS: client, SASL: plain.Mechanism{Username: "writer", Password: "one"},
			})
		},
	})
	require.NoError(t, out.Publish(t.Context(), producer.Message{Key: "A", ID: "first"}))
	require.Equal(t, "first", r.awaitHandled(1)[0].ID())
	m.stop()
}

func TestStartUpNamesWhatIsWrong(t *testing.T) {
	server, client := certificates()
	guarded := []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("PLAIN", "user", "right")}
	type config = kafkaintake.Config
	for name, c := range map[string]struct {
		opts []kfake.Opt
		tune func(*rig, *config)
		want string
	}{
		"a dead address":     {nil, func(r *rig, _ *config) { r.Close() }, "connection refused"},
		"a mute broker":      {nil, func(r *rig, c *config) { r.mute(); c.RequestTimeout = 100 * time.Millisecond }, "reach Kafka at 127.0.0.1:"},
		"a missing topic":    {nil, func(_ *rig, c *config) { c.Topics = []string{topic, "odrers"} }, `topic "odrers": [3] Unknown Topic`},
		"a wrong password":   {guarded, func(_ *rig, c *config) { c.SASL = plain.Mechanism{Username: "user", Password: "wrong"} }, "SASL credentials"},
		"no credentials":     {guarded, func(*rig, *config) {}, "TLS settings or the SASL credentials"},
		"no TLS":             {[]kfake.Opt{kfake.TLS(server)}, func(*rig, *config) {}, "TLS settings or the SASL credentials"},
		"needless TLS":       {nil, func(_ *rig, c *config) { c.TLS, c.RequestTimeout = client, 500*time.Millisecond }, "TLS settings or the SASL credentials"},
		"an unknown issuer":  {[]kfake.Opt{kfake.TLS(server)}, func(_ *rig, c *config) { c.TLS = &tls.Config{} }, "certificate"},
		"no port":            {nil, func(_ *rig, c *config) { c.Brokers = []string{"127.0.0.1"} }, `Brokers has "127.0.0.1"`},
		"no brokers":         {nil, func(_ *rig, c *config) { c.Brokers = nil }, "Brokers is empty"},
		"no topics":          {nil, func(_ *rig, c *config) { c.Topics = nil }, "Topics is empty"},
		"no group":           {nil, func(_ *rig, c *config) { c.Group = "" }, "Group is empty"},
		"two ways to reach":  {nil, func(_ *rig, c *config) { c.Client = &kafka.Client{Addr: kafka.TCP(c.Brokers...)} }, "must be empty when a client is given"},
		"too few heartbeats": {nil, func(_ *rig, c *config) { c.HeartbeatInterval = time.Minute }, "HeartbeatInterval is 1m0s"},
		"a forbidden group": {nil, func(r *rig, _ *config) {
			r.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Err: kerr.GroupAuthorizationFailed, Count: -1})
		}, `group "billing"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, c.opts...)
			require.ErrorContains(t, r.wire(plan{tune: func(cfg *config) { c.tune(r, cfg) }}).Start(t.Context()), c.want)
		})
	}
}

func TestAGroupThatRefusesTheSettingsFailsStartUp(t *testing.T) {
	m := newRig(t, 1).wire(plan{tune: func(c *kafkaintake.Config) { c.SessionTimeout = 24 * time.Hour }})
	require.ErrorIs(t, m.Start(kafkatest.Patience(t)), kafka.InvalidSessionTimeout)
}

func TestStartUpWaitsForACoordinatorThatIsLoading(t *testing.T) {
	r := newRig(t, 1)
	loading := r.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Err: kerr.CoordinatorLoadInProgress, Count: 2})
	r.start(plan{})
	require.Equal(t, 2, loading.Hits())
}

func TestAGivenClientIsUsedAndStaysUsable(t *testing.T) {
	r := newRig(t, 1)
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	client := &kafka.Client{Addr: kafka.TCP(r.ListenAddrs()...), Transport: transport}
	r.publish(keysOf("A"))
	m := r.start(plan{tune: func(c *kafkaintake.Config) { c.Brokers, c.Client = nil, client }})
	r.awaitHandled(1)
	m.stop()
	offsets, err := client.ConsumerOffsets(t.Context(), kafka.TopicAndGroup{Topic: topic, GroupId: group})
	require.NoError(t, err)
	require.Equal(t, map[int]int64{0: 1}, offsets)
}

func TestAnOutageIsRiddenOutQuietly(t *testing.T) {
	r := newRig(t, 1)
	var down atomic.Bool
	dropped := map[kmsg.Key]int{}
	r.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if r.KeepControl(); !down.Load() {
			return nil, nil, false
		}
		r.change(func() { dropped[kmsg.Key(request.Key())]++ })
		return nil, net.ErrClosed, true
	})
	running := newLatch(t)
	r.publish(numbered(0, 10, oneKey))
	m := r.start(plan{handle: running.at(5)})
	running.await(t)
	down.Store(true)
	running.open()
	r.awaitLog("the source is failing")
	r.await("many attempts", func() bool { return dropped[kmsg.ApiVersions] >= 30 })
	down.Store(false)
	r.publish(numbered(10, 10, oneKey))
	r.awaitCommit(20)
	m.stop()
	require.Equal(t, span(0, 20), offsetsOf(r.records()))
	r.change(func() { require.LessOrEqual(t, strings.Count(r.logs.String(), "level=WARN"), 2, r.logs.String()) })
}

func TestReadingFollowsAPartitionAndAGroupToAnotherBroker(t *testing.T) {
	r := newRig(t, 1)
	r.publish(numbered(0, 5, oneKey))
	m := r.start(plan{})
	r.awaitCommit(5)
	require.NoError(t, r.MoveTopicPartition(topic, 0, (r.LeaderFor(topic, 0)+1)%3))
	for before := r.CoordinatorFor(group); r.CoordinatorFor(group) == before; {
		r.RehashCoordinators()
	}
	r.peer.ForceMetadataRefresh()
	r.publish(numbered(5, 5, oneKey))
	r.awaitCommit(10)
	m.stop()
	require.Equal(t, span(0, 10), offsetsOf(r.records()))
}
