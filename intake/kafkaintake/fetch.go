package kafkaintake

import (
	"cmp"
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
	code          int16 // of the request or, failing that, the partition
	highWatermark int64
	aborted       []fetch.ResponseTransaction
	batches       []byte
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
	return decodeFetched(frame, version)
}

// decodeFetched reads versions 4 to 11 of the response. One that was throttled has no partition.
func decodeFetched(frame []byte, version int16) (*fetched, error) {
	in, answer := cursor{rest: frame}, new(fetched)
	in.take(4 + 4) // the correlation id and the throttle time
	if version >= 7 {
		answer.code = int16(in.fixed(2))
		in.take(4) // the session
	}
	for range in.array() {
		in.name()
		for range in.array() {
			answer.decodePartition(&in, version)
		}
	}
	return answer, in.err()
}

func (f *fetched) decodePartition(in *cursor, version int16) {
	in.take(4) // the index
	f.code, f.highWatermark = cmp.Or(f.code, int16(in.fixed(2))), in.fixed(8)
	in.take(8) // the last stable offset
	if version >= 5 {
		in.take(8) // the log's start
	}
	for range in.array() {
		f.aborted = append(f.aborted, fetch.ResponseTransaction{ProducerID: in.fixed(8), FirstOffset: in.fixed(8)})
	}
	if version >= 11 {
		in.take(4) // the preferred replica
	}
	f.batches = in.take(max(in.fixed(4), 0))
}
