package intake

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources/producer"
)

// maxIDLength is the longest id that is used as it stands.
const maxIDLength = 256

// Record is one message from a source.
type Record struct {
	// Key picks the actor. A record with none has no order to keep.
	Key     string
	Value   []byte
	Headers []actors.Header
	// Time is when the source took the record. It must be the same on every delivery.
	Time time.Time

	// Stream names the topic and partition, stream or queue, such as "kafka orders/3".
	Stream string
	// Offset is the record's place in the stream. A source whose places are not numbers sets Ref,
	// and Offset is then its own.
	Offset int64
	Ref    string
	// Handle is the source's own: whatever it needs to settle this delivery.
	Handle string

	// Chain is set by a source within the process: a context from the root's Lease, held until the
	// record is settled. The record then belongs to that chain, and outlasts the last call.
	Chain context.Context
}

// Header returns the value of the last header with that name, or "".
func (r *Record) Header(name string) string { return actors.Origin{Headers: r.Headers}.Header(name) }

// Source says where the record is, such as "kafka orders/3@42".
func (r *Record) Source() string {
	if r.Ref != "" {
		return r.Stream + "@" + r.Ref
	}
	return r.Stream + "@" + strconv.FormatInt(r.Offset, 10)
}

// ID is the same on every delivery of the record. It is the [producer.IDHeader] if there is one, hashed if
// it is long or not text. Otherwise it is a hash of the record's place, time and content, as a topic
// that is made anew reuses places.
func (r *Record) ID() string {
	id := r.Header(producer.IDHeader)
	if id != "" && len(id) <= maxIDLength && utf8.ValidString(id) && !strings.Contains(id, "\x00") {
		return id
	}
	h := sha256.New()
	if h.Write([]byte(id)); id == "" {
		head := binary.BigEndian.AppendUint64(make([]byte, 0, 128), uint64(r.Time.UnixMilli()))
		for _, part := range [...]string{r.Source(), r.Key} {
			head = append(binary.AppendUvarint(head, uint64(len(part))), part...)
		}
		h.Write(head)
		h.Write(r.Value)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

func (r *Record) origin(intake string) actors.Origin {
	return actors.Origin{ID: r.ID(), Source: r.Source(), Intake: intake, Sent: r.Time, Key: r.Key, Headers: r.Headers, Payload: r.Value}
}

// recordOf is the reverse of origin.
func recordOf(o actors.Origin) Record {
	r := Record{Key: o.Key, Value: o.Payload, Headers: o.Headers, Time: o.Sent, Stream: o.Source}
	if at := strings.LastIndexByte(o.Source, '@'); at >= 0 {
		r.Stream, r.Ref = o.Source[:at], o.Source[at+1:]
	}
	if offset, err := strconv.ParseInt(r.Ref, 10, 64); err == nil && strconv.FormatInt(offset, 10) == r.Ref {
		r.Offset, r.Ref = offset, ""
	}
	return r
}

func (r *Record) size() int {
	bytes := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		bytes += len(h.Name) + len(h.Value)
	}
	return bytes
}
