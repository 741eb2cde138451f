package kafkaintake

import (
	"bytes"
	"testing"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/consumer"
	"github.com/segmentio/kafka-go/protocol/fetch"
	"github.com/stretchr/testify/require"
)

var aborted = []fetch.ResponseTransaction{{ProducerID: 3, FirstOffset: 1 << 40}, {ProducerID: -1, FirstOffset: 5}}

// fetchFrame returns a response as the library writes it.
func fetchFrame(t testing.TB, version int16) []byte {
	var wire bytes.Buffer
	require.NoError(t, protocol.WriteResponse(&wire, version, 0, &fetch.Response{Topics: []fetch.ResponseTopic{{
		Topic: "t", Partitions: []fetch.ResponsePartition{{
			ErrorCode: -1, HighWatermark: 9, LastStableOffset: 8, LogStartOffset: 7, AbortedTransactions: aborted,
			RecordSet: protocol.RecordSet{Version: 2, Records: protocol.NewRecordReader(protocol.Record{})},
		}},
	}}}))
	return wire.Bytes()[4:]
}

func TestEveryVersionOfAFetchResponseIsReadAndNoCutOnePasses(t *testing.T) {
	for version := int16(oldestFetch); version <= 11; version++ {
		frame := fetchFrame(t, version)
		answer, err := decodeFetched(frame, version)
		require.NoError(t, err)
		require.Equal(t, &fetched{-1, 9, aborted, answer.batches}, answer)
		offsets, _, err := readPage(0, answer.batches)
		require.NoError(t, err)
		require.Equal(t, []int64{0}, offsets)
		for cut := range frame {
			_, err := decodeFetched(frame[:cut], version)
			require.Error(t, err)
		}
	}
}

func FuzzFetchResponse(f *testing.F) {
	f.Add(fetchFrame(f, 4), int16(4))
	f.Add(fetchFrame(f, 11), int16(11))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\x7f\xff\xff\xff"), int16(4)) // two billion topics
	f.Fuzz(func(t *testing.T, frame []byte, version int16) {
		if answer, err := decodeFetched(frame, version); err == nil {
			require.Less(t, 16*len(answer.aborted)+len(answer.batches), len(frame))
		}
	})
}

// FuzzMembers checks what is accepted against the library's encoder.
func FuzzMembers(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x00\x01\x00\x01t\x00\x00\x00\x02\x00\x00\x00\x03\x00\x00\x00\x04"))
	f.Add([]byte("\x00\x00\x7f\xff\xff\xff")) // two billion topics
	f.Fuzz(func(t *testing.T, data []byte) {
		if topics, err := decodeSubscription(data); err == nil && len(topics) > 0 {
			again, err := protocol.Marshal(0, consumer.Subscription{Topics: topics})
			require.NoError(t, err)
			require.True(t, bytes.HasPrefix(data[2:], again[2:len(again)-4]), "but for the version and the user's data")
		}
		if assigned, err := decodeAssignment(data); err == nil {
			var share consumer.Assignment
			for topic, partitions := range assigned {
				share.AssignedPartitions = append(share.AssignedPartitions, consumer.TopicPartition{Topic: topic, Partitions: partitions})
			}
			written, err := protocol.Marshal(0, share)
			require.NoError(t, err)
			again, err := decodeAssignment(written)
			require.NoError(t, err)
			require.Equal(t, assigned, again)
		}
	})
}
