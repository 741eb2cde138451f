package kafkaintake_test

import (
	"bytes"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
)

func TestEveryCodecOfAnotherClientIsRead(t *testing.T) {
	r := newRig(t, 1)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	var sent []*kgo.Record
	for _, codec := range codecs {
		records := numbered(len(sent), 20, oneKey)
		for i, record := range records {
			record.Timestamp = time.UnixMilli(1_700_000_000_000 + int64(i))
			record.Value = bytes.Repeat(record.Value, 500)
			record.Headers = []kgo.RecordHeader{{Key: "n", Value: []byte(strconv.Itoa(i))}, {Key: "null"}}
		}
		records[3].Value, records[4].Value = nil, []byte{}
		peer := kafkatest.Peer(t, r.ListenAddrs(), kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(10*time.Millisecond))
		require.NoError(t, peer.ProduceSync(t.Context(), records...).FirstErr())
		sent = append(sent, records...)
	}
	r.start(plan{})
	for i, got := range r.awaitHandled(len(sent)) {
		require.Equal(t, sent[i].Value, got.Value)
		require.Equal(t, sent[i].Timestamp, got.Time)
		require.Equal(t, []actors.Header{{Name: "n", Value: sent[i].Headers[0].Value}, {Name: "null"}}, got.Headers)
	}
}

func TestOlderBrokersAreRead(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"1.0": kversion.V1_0_0(), "2.1": kversion.V2_1_0(), "2.8": kversion.V2_8_0()} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, kfake.MaxVersions(versions))
			r.publish(numbered(0, 5, oneKey))
			m := r.start(plan{})
			r.awaitCommit(5)
			m.stop()
			require.Equal(t, span(0, 5), offsetsOf(r.records()))
		})
	}
}

func TestNoAbortedRecordOrMarkerReachesAHandler(t *testing.T) {
	r := newRig(t, 1)
	a := kafkatest.Peer(t, r.ListenAddrs(), kgo.TransactionalID("a"))
	b := kafkatest.Peer(t, r.ListenAddrs(), kgo.TransactionalID("b"))
	write := func(peer *kgo.Client, value string) {
		require.NoError(t, peer.BeginTransaction())
		require.NoError(t, peer.ProduceSync(t.Context(), kgo.KeyStringRecord("K", value), kgo.KeyStringRecord("K", value)).FirstErr())
	}
	end := func(peer *kgo.Client, how kgo.TransactionEndTry) {
		require.NoError(t, peer.EndTransaction(t.Context(), how))
	}
	round := func() {
		write(a, "aborted")
		write(b, "first")
		end(b, kgo.TryCommit)
		r.publish([]*kgo.Record{kgo.KeyStringRecord("K", "plain")})
		end(a, kgo.TryAbort)
		write(a, "second")
		end(a, kgo.TryCommit)
		write(b, "aborted")
		end(b, kgo.TryAbort)
	}
	round() // as a backlog, and then as it happens
	r.start(plan{})
	r.awaitCommit(r.PartitionInfo(topic, 0).HighWatermark)
	round()
	r.awaitCommit(r.PartitionInfo(topic, 0).HighWatermark)

	var values string
	for _, record := range r.records() {
		values += string(record.Value) + " "
	}
	require.Equal(t, "first first plain second second first first plain second second ", values)
}

func (r *rig) remakeTopic(configs map[string]string) {
	require.NoError(r.t, r.DeleteTopic(topic))
	require.NoError(r.t, r.CreateTopic(topic, 1, configs))
	r.peer = kafkatest.Peer(r.t, r.ListenAddrs())
}

func TestTheCommitPassesTheGapsOfACompactedTopic(t *testing.T) {
	r := newRig(t, 1)
	r.remakeTopic(map[string]string{"cleanup.policy": "compact"})
	for _, record := range keysOf("a", "b", "c", "c", "c", "c", "d", "d", "d", "d", "e") { // the newest batch is left alone
		r.publish([]*kgo.Record{record})
	}
	r.Compact()
	r.start(plan{})
	r.awaitCommit(11)
	require.ElementsMatch(t, []int64{0, 1, 5, 9, 10}, offsetsOf(r.records()))
}

func TestAnUnfinishedRecordThatIsCompactedAwayDoesNotHoldTheCommit(t *testing.T) {
	r := newRig(t, 1)
	r.remakeTopic(map[string]string{"cleanup.policy": "compact"})
	r.publish(keysOf("a", "stuck", "b"))
	m := r.start(plan{handle: failKey("stuck")})
	r.awaitHandled(2)
	m.stop()
	r.publish(keysOf("stuck"))
	r.publish(keysOf("c"))
	r.Compact()
	r.start(plan{})
	r.awaitCommit(5)
	require.ElementsMatch(t, []int64{0, 2, 3, 4}, offsetsOf(r.records()))
}

func TestRecordsLostToRetentionAreReported(t *testing.T) {
	r := newRig(t, 1)
	r.publish(numbered(0, 5, ownKey))
	m := r.start(plan{handle: failKey("k2")})
	r.awaitHandled(4)
	m.stop()
	r.publish(numbered(5, 5, ownKey))
	require.NoError(t, r.DeleteRecords(topic, 0, 8))
	r.start(plan{})
	r.awaitLog(`level=ERROR msg="records were lost to retention before they were handled"`)
	r.awaitLog(`partition="kafka orders/0" from=2 to=8 offsets=4`)
	r.awaitCommit(10)
	require.ElementsMatch(t, []int64{8, 9}, offsetsOf(r.records()[4:]))
}

func TestANewGroupReportsNoLossOfWhatWasGoneBeforeIt(t *testing.T) {
	r := newRig(t, 1)
	r.publish(numbered(0, 5, ownKey))
	require.NoError(t, r.DeleteRecords(topic, 0, 3))
	m := r.start(plan{})
	r.awaitCommit(5)
	m.stop()
	r.change(func() { require.NotRegexp(t, "WARN|ERROR", r.logs.String()) })
}

func TestALogThatEndsBeforeTheCommitIsReadFromItsStart(t *testing.T) {
	r := newRig(t, 1)
	r.storeCommit(100, "")
	r.publish(numbered(0, 3, oneKey))
	r.start(plan{})
	r.awaitLog("truncated or made anew")
	r.awaitCommit(3)
	require.Equal(t, span(0, 3), offsetsOf(r.records()))
}

func TestARecordLargerThanAFetchAndTheDemandIsHandled(t *testing.T) {
	r := newRig(t, 1)
	records := numbered(0, 3, oneKey)
	records[1].Value = make([]byte, 500_000)
	r.peer = kafkatest.Peer(t, r.ListenAddrs(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	r.publish(records)
	r.start(plan{tune: func(c *kafkaintake.Config) { c.Intake.MaxBytes = 1000 }})
	require.Len(t, r.awaitHandled(3)[1].Value, 500_000)
}
