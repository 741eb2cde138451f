package kafkaintake

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
)

// batchAt returns a batch of three records, as a broker holds it after edit.
func batchAt(t testing.TB, base uint64, edit func(batch []byte)) []byte {
	var wire bytes.Buffer
	record := protocol.Record{Headers: []protocol.Header{{Key: "h", Value: []byte("v")}}}
	set := protocol.RecordSet{Version: 2, Records: protocol.NewRecordReader(record, record, record)}
	_, err := set.WriteTo(&wire)
	require.NoError(t, err)
	batch := wire.Bytes()[4:]
	binary.BigEndian.PutUint64(batch, base)
	if edit != nil {
		edit(batch)
	}
	return sealed(batch)
}

func sealed(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[atLength:], uint32(len(batch)-atEpoch))
	binary.BigEndian.PutUint32(batch[atChecksum:], crc32.Checksum(batch[atAttributes:], castagnoli))
	return batch
}

func readPage(position int64, batches ...[]byte) (offsets []int64, reached int64, err error) {
	p := newPage(position, slices.Concat(batches...), nil)
	records, err := p.read(nil, intake.Room{Records: 1 << 20, Bytes: 1 << 30}, "")
	for _, r := range records {
		offsets = append(offsets, r.Offset)
	}
	return offsets, p.position, err
}

func TestAPageEndsAfterItsLastWholeBatch(t *testing.T) {
	compactedTail := batchAt(t, 10, func(b []byte) { binary.BigEndian.PutUint32(b[atLastDelta:], 9) })
	emptied, next := sealed(batchAt(t, 20, nil)[:atRecords]), batchAt(t, 23, nil)
	for cut := range next {
		offsets, reached, err := readPage(11, compactedTail, emptied, next[:cut])
		require.NoError(t, err)
		require.Equal(t, []int64{11, 12}, offsets)
		require.EqualValues(t, 23, reached)
	}
}

func TestABatchThatCannotBeReadIsNeverPassed(t *testing.T) {
	flipped := batchAt(t, 3, nil)
	flipped[len(flipped)-1]++
	for want, bad := range map[string][]byte{
		"damaged":                     flipped,
		"record format 1":             batchAt(t, 3, func(b []byte) { b[atMagic] = 1 }),
		"unknown compression codec 7": batchAt(t, 3, func(b []byte) { b[atAttributes+1] = 7 }),
		"gzip":                        batchAt(t, 3, func(b []byte) { b[atAttributes+1] = 1 }),
	} {
		offsets, reached, err := readPage(0, batchAt(t, 0, nil), bad, batchAt(t, 6, nil))
		require.ErrorContains(t, err, want)
		require.Equal(t, []int64{0, 1, 2}, offsets)
		require.EqualValues(t, 3, reached)
	}
}

func TestARecordHasTheBrokersTimeIfItsTopicSaysSo(t *testing.T) {
	batch := batchAt(t, 0, func(b []byte) {
		b[atAttributes+1] = byte(logAppendTime)
		binary.BigEndian.PutUint64(b[atMaxTime:], 12345)
	})
	records, err := newPage(0, batch, nil).read(nil, intake.Room{Records: 1, Bytes: 1}, "")
	require.NoError(t, err)
	require.EqualValues(t, 12345, records[0].Time.UnixMilli())
}

func FuzzPage(f *testing.F) {
	plain := batchAt(f, 5, nil)
	f.Add(plain)
	for _, codec := range []compress.Compression{compress.Gzip, compress.Snappy, compress.Lz4, compress.Zstd} {
		batch := bytes.NewBuffer(slices.Clone(plain[:atRecords]))
		w := codec.Codec().NewWriter(batch)
		_, err := w.Write(plain[atRecords:])
		require.NoError(f, errors.Join(err, w.Close()))
		batch.Bytes()[atAttributes+1] = byte(codec)
		f.Add(batch.Bytes())
	}
	f.Fuzz(func(t *testing.T, batch []byte) {
		if len(batch) >= atRecords {
			batch = sealed(slices.Clone(batch))
		}
		offsets, reached, _ := readPage(6, batch)
		require.IsIncreasing(t, slices.Concat([]int64{5}, offsets, []int64{reached}))
	})
}
