package kafkaproducer_test

import (
	"bytes"
	"context"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

const topic = kafkatest.Topic

var produceOnly = []kmsg.Key{kmsg.Produce}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, cluster *kfake.Cluster, cfg kafkaproducer.Config) (*producer.Producer, *supervisor.Root) {
	t.Helper()
	if cfg.Writer == nil {
		cfg.Brokers, cfg.Topic = cluster.ListenAddrs(), topic
	}
	root := kafkatest.Root(t, supervisor.Config{})
	p := kafkaproducer.New(root, cfg)
	require.NoError(t, root.Start(t.Context()))
	return p, root
}

func TestKeysArePlacedAsJavaDoesInOrderWithAnIDAndAllReplicas(t *testing.T) {
	const partitions, messages, keys = 7, 600, 30
	for _, codec := range []kafka.Compression{0, kafka.Gzip, kafka.Snappy, kafka.Lz4, kafka.Zstd} {
		t.Run(codec.String(), func(t *testing.T) {
			cluster := kafkatest.Cluster(t, partitions)
			careless := cluster.Fault(kfake.Fault{Keys: produceOnly, Count: -1, When: func(r kmsg.Request) bool { return r.(*kmsg.ProduceRequest).Acks != -1 }})
			p, root := start(t, cluster, kafkaproducer.Config{Compression: codec})
			for i := range messages {
				require.NoError(t, p.Submit(t.Context(), producer.Message{Key: "k" + strconv.Itoa(i%keys), Value: []byte(strconv.Itoa(i / keys))}, nil))
			}
			_, err := root.Stop(t.Context())
			require.NoError(t, err)
			require.Zero(t, careless.Hits())

			java, seen, ids := kgo.StickyKeyPartitioner(nil).ForTopic(topic), map[string]int{}, map[string]bool{}
			for _, r := range kafkatest.Read(t, cluster.ListenAddrs(), topic, messages) {
				require.EqualValues(t, java.Partition(r, partitions), r.Partition)
				require.EqualValues(t, codec, r.Attrs.CompressionType())
				require.Equal(t, strconv.Itoa(seen[string(r.Key)]), string(r.Value))
				require.Equal(t, producer.IDHeader, r.Headers[0].Key)
				seen[string(r.Key)]++
				ids[string(r.Headers[0].Value)] = true
			}
			require.Len(t, ids, messages)
		})
	}
}

func TestAnEmptyKeyAndANilValueAreSentAsNull(t *testing.T) {
	cluster := kafkatest.Cluster(t, 1)
	p, _ := start(t, cluster, kafkaproducer.Config{})
	require.NoError(t, p.Publish(t.Context(), producer.Message{Value: []byte{}}))
	require.NoError(t, p.Publish(t.Context(), producer.Message{Key: "gone"}))
	records := kafkatest.Read(t, cluster.ListenAddrs(), topic, 2)
	require.Nil(t, records[0].Key)
	require.NotNil(t, records[0].Value)
	require.Nil(t, records[1].Value)
}

func soundWriter(cluster *kfake.Cluster) *kafka.Writer {
	return &kafka.Writer{Addr: kafka.TCP(cluster.ListenAddrs()...), Topic: topic, RequiredAcks: kafka.RequireAll, Balancer: &kafka.Hash{}}
}

func TestSingleWritesWaitForNoTimerAndAGivenWriterStaysUsable(t *testing.T) {
	cluster := kafkatest.Cluster(t, 5)
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	writer := soundWriter(cluster)
	writer.Transport, writer.BatchTimeout = transport, time.Hour
	p, root := start(t, cluster, kafkaproducer.Config{Writer: writer})
	patience := kafkatest.Patience(t)
	for range 100 {
		require.NoError(t, p.Publish(patience, producer.Message{Key: "A"}))
	}
	_, err := root.Stop(patience)
	require.NoError(t, err)

	writer.BatchSize = 1
	require.NoError(t, writer.WriteMessages(patience, kafka.Message{Key: []byte("A")}))
	require.NoError(t, writer.Close())
	require.EqualValues(t, 100, kafkatest.Read(t, cluster.ListenAddrs(), topic, 101)[100].Offset, "both place the key alike")
}

func TestStartUpNamesWhatIsWrong(t *testing.T) {
	cluster, dead := kafkatest.Cluster(t, 1), kafkatest.Cluster(t, 1)
	brokers, deadBrokers := cluster.ListenAddrs(), dead.ListenAddrs()
	dead.Close()
	with := func(spoil func(*kafka.Writer)) kafkaproducer.Config {
		writer := soundWriter(cluster)
		spoil(writer)
		return kafkaproducer.Config{Writer: writer}
	}
	for _, c := range []struct {
		cfg  kafkaproducer.Config
		want string
	}{
		{with(func(w *kafka.Writer) { w.Async = true }), "Writer is asynchronous"},
		{with(func(w *kafka.Writer) { w.RequiredAcks = kafka.RequireNone }), "RequiredAcks is none"},
		{with(func(w *kafka.Writer) { w.RequiredAcks = kafka.RequireOne }), "RequiredAcks is one"},
		{with(func(w *kafka.Writer) { w.Balancer = nil }), "blind to keys"},
		{with(func(w *kafka.Writer) { w.Balancer = &kafka.RoundRobin{ChunkSize: 1000} }), "blind to keys"},
		{with(func(w *kafka.Writer) { w.Balancer = &kafka.LeastBytes{} }), "blind to keys"},
		{with(func(w *kafka.Writer) { w.Addr = nil }), "no Addr"},
		{kafkaproducer.Config{Brokers: brokers}, "Topic is empty"},
		{kafkaproducer.Config{Brokers: brokers, Topic: topic, Compression: 9}, "Compression is 9"},
		{kafkaproducer.Config{Brokers: brokers, Topic: "odrers"}, `topic "odrers": [3] Unknown Topic`},
		{kafkaproducer.Config{Brokers: deadBrokers, Topic: topic}, "connection refused"},
	} {
		root := kafkatest.Root(t, supervisor.Config{})
		kafkaproducer.New(root, c.cfg)
		assert.ErrorContains(t, root.Start(t.Context()), c.want)
	}
}

// stall holds the next produce request until release is called.
func stall(t *testing.T, cluster *kfake.Cluster) (reached <-chan struct{}, release func()) {
	held, release := context.WithCancel(t.Context())
	arrived := make(chan struct{})
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.DropControl()
		close(arrived)
		cluster.SleepControl(func() { <-held.Done() })
		return nil, nil, false
	})
	return arrived, release
}

func TestAMessageThatTheBrokerFindsTooLargeFailsAlone(t *testing.T) {
	cluster := kafkatest.Cluster(t, 1)
	cluster.Fault(kfake.Fault{Keys: produceOnly, Count: -1, Err: kerr.MessageTooLarge, When: func(r kmsg.Request) bool {
		return len(r.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records) > 2000
	}})
	p, root := start(t, cluster, kafkaproducer.Config{})
	reached, release := stall(t, cluster)
	results := make([]error, 8)
	for i := range results {
		value := []byte(strconv.Itoa(i))
		if i == 4 {
			value = make([]byte, 3000)
		}
		require.NoError(t, p.Submit(t.Context(), producer.Message{Key: "A", Value: value}, func(err error) { results[i] = err }))
		<-reached // so that the rest make one batch
	}
	release()
	_, err := root.Stop(t.Context())
	require.NoError(t, err)

	for i, err := range results {
		require.Equal(t, i == 4, err != nil)
	}
	require.ErrorIs(t, results[4], policy.ErrMalformed)
	require.ErrorIs(t, results[4], resources.ErrNotWritten)
	var stored [][]byte
	for _, r := range kafkatest.Read(t, cluster.ListenAddrs(), topic, 7) {
		stored = append(stored, r.Value)
	}
	require.Equal(t, "0123567", string(bytes.Join(stored, nil)))
}

func TestAFailureSaysWhetherTheMessageMayBeStored(t *testing.T) {
	cluster := kafkatest.Cluster(t, 1)
	p, _ := start(t, cluster, kafkaproducer.Config{})
	fails := func(fate error) {
		t.Helper()
		err := p.Publish(t.Context(), producer.Message{Key: "A"})
		require.ErrorIs(t, err, fate)
		require.ErrorIs(t, err, policy.ErrUnavailable)
	}
	cluster.Fault(kfake.Fault{Keys: produceOnly, Err: kerr.NotEnoughReplicas})
	fails(resources.ErrNotWritten)
	cluster.Fault(kfake.Fault{Keys: produceOnly, Err: kerr.NotEnoughReplicasAfterAppend})
	fails(resources.ErrOutcomeUnknown)
	require.NoError(t, p.Publish(t.Context(), producer.Message{Key: "A"}))
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, net.ErrClosed, true })
	fails(resources.ErrOutcomeUnknown)
	cluster.Close()
	fails(resources.ErrNotWritten)
}

func TestAWriteFollowsItsPartitionToANewLeader(t *testing.T) {
	cluster := kafkatest.Cluster(t, 1)
	p, _ := start(t, cluster, kafkaproducer.Config{})
	require.NoError(t, p.Publish(t.Context(), producer.Message{Key: "A"}))
	require.NoError(t, cluster.MoveTopicPartition(topic, 0, (cluster.LeaderFor(topic, 0)+1)%3))
	require.NoError(t, p.Publish(t.Context(), producer.Message{Key: "A"}))
	require.EqualValues(t, 2, cluster.PartitionInfo(topic, 0).HighWatermark)
}

func TestAForceDuringAWriteFailsItAsUnknownAndClosesTheClient(t *testing.T) {
	cluster := kafkatest.Cluster(t, 1)
	p, root := start(t, cluster, kafkaproducer.Config{})
	reached, _ := stall(t, cluster)
	result := make(chan error, 1)
	go func() { result <- p.Publish(t.Context(), producer.Message{Key: "A"}) }()
	<-reached
	report, _ := root.Force()
	require.ErrorIs(t, <-result, resources.ErrOutcomeUnknown)
	require.Len(t, report.Unfinished, 1)
	require.Equal(t, "kafka producer orders", report.Unfinished[0].Name)
}
