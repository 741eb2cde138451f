package kafkaintake

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// A commit's metadata is "lull:", the format, ":" and then, in base64 for format 1:
//
//	uvarint  the committed offset, so that metadata left beside another offset means nothing
//	uvarint  the horizon, less that offset
//	words    each a uvarint, (index - previous index)<<3 | n, and then either n open offsets of
//	         one byte each or, if n is 0, a bitmap of eight bytes
//	uint32   the CRC-32 of all that
//
// Finishing an offset never makes the words longer. So if a ledger fits when a record is handed
// over, it fits whatever finishes afterwards.
const (
	metadataPrefix = "lull:"
	metadataFormat = 1
	bitmapBytes    = 8
	// framingBytes is the most that is encoded besides the words.
	framingBytes = 2*binary.MaxVarintLen64 + crc32.Size
	// widestStep is the most that one more open offset adds to the words.
	widestStep = binary.MaxVarintLen64 + 1
)

var (
	metadataHead = metadataPrefix + strconv.Itoa(metadataFormat) + ":"
	metadataText = base64.RawStdEncoding
)

// wordBudget returns the bytes that the words may take in metadata of a given length.
func wordBudget(maxMetadata int) int {
	return metadataText.DecodedLen(max(maxMetadata-len(metadataHead), 0)) - framingBytes
}

func (w word) size(previous int64) int {
	return (bits.Len64(uint64(w.index-previous)<<3|1)+6)/7 + min(bits.OnesCount64(w.bits), bitmapBytes)
}

func (w word) appendTo(data []byte, previous int64) []byte {
	head, n := uint64(w.index-previous)<<3, bits.OnesCount64(w.bits)
	if n >= bitmapBytes {
		return binary.LittleEndian.AppendUint64(binary.AppendUvarint(data, head), w.bits)
	}
	data = binary.AppendUvarint(data, head|uint64(n))
	for rest := w.bits; rest != 0; rest &= rest - 1 {
		data = append(data, byte(bits.TrailingZeros64(rest)))
	}
	return data
}

// size returns the length of the encoded words.
func (l *ledger) size() (bytes int) {
	previous := l.offset() >> 6
	for _, w := range l.open {
		bytes, previous = bytes+w.size(previous), w.index
	}
	return bytes
}

// encode returns the metadata to commit with the ledger's offset. A ledger that does not fit is cut
// short, so that the next owner repeats the rest.
func (l *ledger) encode(maxMetadata int) string {
	offset, horizon, budget := l.offset(), l.horizon, wordBudget(maxMetadata)
	var words []byte
	previous := offset >> 6
	for _, w := range l.open {
		if len(words)+w.size(previous) > budget {
			horizon = w.first()
			break
		}
		words, previous = w.appendTo(words, previous), w.index
	}
	if len(words) == 0 {
		return ""
	}
	data := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(offset)), uint64(horizon-offset))
	data = append(data, words...)
	return metadataHead + metadataText.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

// decodeLedger reads a commit. Metadata that is missing, damaged or someone else's skips nothing.
// The only error is a newer format.
func decodeLedger(offset int64, metadata string) (*ledger, error) {
	rest, ours := strings.CutPrefix(metadata, metadataPrefix)
	label, text, labelled := strings.Cut(rest, ":")
	format, _ := strconv.Atoi(label)
	if ours && labelled && format > metadataFormat {
		return nil, fmt.Errorf("its commit has metadata of format %d, and this release reads up to %d: upgrade, or reset the group's offsets", format, metadataFormat)
	}
	if data, err := metadataText.DecodeString(text); ours && format == metadataFormat && err == nil && len(data) > crc32.Size {
		body, sum := data[:len(data)-crc32.Size], data[len(data)-crc32.Size:]
		if l := decodeBody(offset, body); l != nil && binary.BigEndian.Uint32(sum) == crc32.ChecksumIEEE(body) {
			return l, nil
		}
	}
	return &ledger{horizon: offset}, nil
}

func decodeBody(offset int64, body []byte) *ledger {
	in := cursor{rest: body}
	base, span := in.uvarint(), in.uvarint()
	if offset < 0 || base != uint64(offset) || span > math.MaxInt64-base {
		return nil
	}
	l := &ledger{horizon: offset + int64(span)}
	for index := offset >> 6; len(in.rest) > 0; {
		head := in.uvarint()
		if head>>3 > uint64(l.horizon>>6-index) || head>>3 == 0 && len(l.open) > 0 {
			return nil
		}
		index += int64(head >> 3)
		w := word{index: index}
		if n := int64(head & 7); n > 0 {
			for _, place := range in.take(n) {
				w.bits |= bit(int64(place))
			}
		} else if bitmap := in.take(bitmapBytes); !in.short {
			w.bits = binary.LittleEndian.Uint64(bitmap)
		}
		if w.bits == 0 || index<<6+int64(bits.Len64(w.bits)-1) >= l.horizon {
			return nil
		}
		l.open = append(l.open, w)
	}
	if in.short || l.offset() != offset {
		return nil
	}
	return l
}
