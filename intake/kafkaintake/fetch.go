package kafkaintake

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"

	"github.com/lull-go/lull/internal/kafkaclient"
)

const (
	readCommitted = 1
	// oldestFetch is the first version of the request that knows transactions.
	oldestFetch = 4
	// maxBatchBytes bounds a response, and a batch once it is decompressed.
	maxBatchBytes = 256 << 20
)

// rawFetch fetches one partition and leaves its batches as bytes. The library's decoder throws away
// a batch's last offset, without which a reader stalls at a marker or a compacted tail.
type rawFetch struct {
	*fetch.Request
	kafkaclient.Raw
}

// fetched is the answer to a rawFetch.
type fetched struct {
	code int16
	fetchedPartition
	batches []byte
}

type fetchEnvelope struct {
	Correlation int32 `kafka:"min=v4,max=v11"`
	Throttle    int32 `kafka:"min=v4,max=v11"`
	Code        int16 `kafka:"min=v7,max=v11"`
	Session     int32 `kafka:"min=v7,max=v11"`
	Topics      []struct {
		Name       string             `kafka:"min=v4,max=v11"`
		Partitions []fetchedPartition `kafka:"min=v4,max=v11"`
	} `kafka:"min=v4,max=v11"`
}

type fetchedPartition struct {
	Index            int32                       `kafka:"min=v4,max=v11"`
	Code             int16                       `kafka:"min=v4,max=v11"`
	HighWatermark    int64                       `kafka:"min=v4,max=v11"`
	LastStableOffset int64                       `kafka:"min=v4,max=v11"`
	LogStartOffset   int64                       `kafka:"min=v5,max=v11"`
	Aborted          []fetch.ResponseTransaction `kafka:"min=v4,max=v11"`
	PreferredReplica int32                       `kafka:"min=v11,max=v11"`
	// BatchBytes is the length of the batches, which end the response.
	BatchBytes int32 `kafka:"min=v4,max=v11"`
}

func (*fetched) ApiKey() protocol.ApiKey { return protocol.Fetch } //nolint:revive // kafka-go's name

// RawExchange has the connection to itself.
func (f *rawFetch) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	version := f.Versions[protocol.Fetch]
	if version < oldestFetch {
		return nil, errors.New("the broker is older than Kafka 0.11")
	}
	if err := protocol.WriteRequest(conn, version, 0, f.ClientID, f.Request); err != nil {
		return nil, err
	}
	var length uint32
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > maxBatchBytes {
		return nil, fmt.Errorf("the response has %d bytes and the limit is %d", length, maxBatchBytes)
	}
	frame := make([]byte, length)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil, err
	}
	var envelope fetchEnvelope
	if err := protocol.Unmarshal(frame, version, &envelope); err != nil {
		return nil, err
	}
	answer := &fetched{code: envelope.Code}
	if len(envelope.Topics) > 0 && len(envelope.Topics[0].Partitions) > 0 { // a throttled answer has none
		answer.fetchedPartition = envelope.Topics[0].Partitions[0]
	}
	if int(answer.BatchBytes) > len(frame) {
		return nil, io.ErrUnexpectedEOF
	}
	answer.batches = frame[len(frame)-max(int(answer.BatchBytes), 0):]
	return answer, nil
}
