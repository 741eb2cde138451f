package kafkaintake

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
)

// Where the fields of a record batch begin.
const (
	atLength     = 8
	atEpoch      = 12 // the length counts from here
	atMagic      = 16
	atChecksum   = 17
	atAttributes = 21 // the checksum covers from here
	atLastDelta  = 23
	atFirstTime  = 27
	atMaxTime    = 35
	atProducer   = 43
	atRecords    = 61
)

const logAppendTime protocol.Attributes = 1 << 3

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("it is damaged")
)

// page decodes the answer to one fetch, a little at a time. It leaves out markers, aborted
// records and records before its position.
type page struct {
	// position is the offset below which everything has been returned or left out.
	position int64
	batches  []byte
	aborted  []fetch.ResponseTransaction // those not yet reached, in order
	aborting map[int64]bool              // producers within an aborted transaction

	// The batch being read.
	records         cursor
	base, end, time int64
	brokerTime      bool
}

func newPage(position int64, batches []byte, aborted []fetch.ResponseTransaction) *page {
	slices.SortFunc(aborted, func(a, b fetch.ResponseTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return &page{position: position, batches: batches, aborted: aborted, aborting: map[int64]bool{}}
}

// read appends records while there is room. It appends none only at the page's end, or with an error.
func (p *page) read(into []intake.Record, room intake.Room, stream string) ([]intake.Record, error) {
	for room.Records > 0 && room.Bytes > 0 {
		if len(p.records.rest) == 0 {
			p.position = max(p.position, p.end)
			if more, err := p.nextBatch(); !more || err != nil {
				return into, err
			}
			continue
		}
		body := p.records.field()
		into = append(into, intake.Record{Stream: stream})
		r := &into[len(into)-1]
		if ok := p.decode(body, r); !ok || r.Offset < p.position {
			if into = into[:len(into)-1]; !ok {
				return into, errDamaged
			}
			continue
		}
		p.position = r.Offset + 1
		room.Records--
		room.Bytes -= len(body)
	}
	return into, nil
}

// decode copies what it keeps, or one slow record would hold its whole page in memory.
func (p *page) decode(body []byte, r *intake.Record) bool {
	in := cursor{rest: body}
	in.take(1) // attributes, of which there are none
	millis := p.time
	if delta := in.varint(); !p.brokerTime {
		millis += delta
	}
	r.Time, r.Offset, r.Key = time.UnixMilli(millis), p.base+in.varint(), string(in.field())
	in.rest = append(make([]byte, 0, len(in.rest)), in.rest...)
	r.Value = in.field()
	count := in.varint()
	if count < 0 || count > int64(len(in.rest)/2) {
		return false
	}
	if count > 0 {
		r.Headers = make([]actors.Header, count)
	}
	for i := range r.Headers {
		r.Headers[i] = actors.Header{Name: string(in.field()), Value: in.field()}
	}
	return !in.short && r.Offset < p.end
}

// nextBatch reports false if no whole batch is left: a broker cuts its answer at any byte.
func (p *page) nextBatch() (bool, error) {
	if len(p.batches) <= atMagic {
		return false, nil
	}
	if magic := p.batches[atMagic]; magic != 2 {
		return false, fmt.Errorf("it has record format %d: only format 2, of Kafka 0.11 and later, is read", magic)
	}
	size := atEpoch + int64(binary.BigEndian.Uint32(p.batches[atLength:]))
	if size > int64(len(p.batches)) {
		return false, nil
	}
	batch := p.batches[:size]
	if size < atRecords || crc32.Checksum(batch[atAttributes:], castagnoli) != binary.BigEndian.Uint32(batch[atChecksum:]) {
		return false, errDamaged
	}
	int64At := func(at int) int64 { return int64(binary.BigEndian.Uint64(batch[at:])) }
	attributes, producer := protocol.Attributes(binary.BigEndian.Uint16(batch[atAttributes:])), int64At(atProducer)
	p.batches, p.base, p.time = p.batches[size:], int64At(0), int64At(atFirstTime)
	p.end = p.base + int64(binary.BigEndian.Uint32(batch[atLastDelta:])) + 1
	if p.brokerTime = attributes&logAppendTime != 0; p.brokerTime {
		p.time = int64At(atMaxTime)
	}
	for ; len(p.aborted) > 0 && p.aborted[0].FirstOffset < p.end; p.aborted = p.aborted[1:] {
		p.aborting[p.aborted[0].ProducerID] = true
	}
	var err error
	switch {
	case attributes.Control():
		if isAbortMarker(batch[atRecords:]) {
			delete(p.aborting, producer)
		}
	case p.end > p.position && size > atRecords && (!attributes.Transactional() || !p.aborting[producer]):
		p.records.rest, err = decompress(attributes, batch[atRecords:])
	}
	return true, err
}

func isAbortMarker(records []byte) bool {
	all := cursor{rest: records}
	in := cursor{rest: all.field()}
	in.take(1)
	in.varint()
	in.varint()
	key := in.field() // a version and a type
	return len(key) >= 4 && binary.BigEndian.Uint16(key[2:]) == 0
}

func decompress(attributes protocol.Attributes, data []byte) ([]byte, error) {
	if attributes.Compression() == 0 {
		return data, nil
	}
	codec := attributes.Compression().Codec()
	if codec == nil {
		return nil, fmt.Errorf("it has the unknown compression codec %d", attributes.Compression())
	}
	reader := codec.NewReader(bytes.NewReader(data))
	plain, err := io.ReadAll(io.LimitReader(reader, maxBatchBytes+1))
	if len(plain) > maxBatchBytes {
		err = fmt.Errorf("it decompresses to more than %d bytes", maxBatchBytes)
	}
	return plain, errors.Join(err, reader.Close())
}
