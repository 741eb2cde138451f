package sqswire

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/resources/producer"
)

const (
	envelopeAttribute = "lull-envelope"
	envelopeFormat    = 1
	emptyBody         = "-"
)

// envelope carries, in one attribute, whatever SQS could not carry as it is. Most messages need none.
type envelope struct {
	Format int `json:"format"`
	// Body is "base64" or "empty" if the message's body is not the value itself.
	Body    string   `json:"body,omitempty"`
	Key     *[]byte  `json:"key,omitempty"`
	Headers []header `json:"headers,omitempty"`
}

// header is a name and a value, both of any bytes.
type header [2][]byte

// Encode returns a message as an entry of a batch, with no entry id.
func (q Queue) Encode(m producer.Message) (entry types.SendMessageBatchRequestEntry) {
	var env envelope
	switch {
	case len(m.Value) == 0:
		entry.MessageBody, env.Body = aws.String(emptyBody), "empty"
	case isText(m.Value):
		entry.MessageBody = aws.String(string(m.Value))
	default:
		entry.MessageBody, env.Body = aws.String(base64.StdEncoding.EncodeToString(m.Value)), "base64"
	}

	attributes := map[string]types.MessageAttributeValue{}
	if q.FIFO() {
		entry.MessageGroupId, entry.MessageDeduplicationId = aws.String(groupOf(m)), aws.String(fingerprint(m))
		if *entry.MessageGroupId != m.Key {
			env.Key = new([]byte(m.Key))
		}
	} else if m.Key != "" {
		attributes[q.KeyAttribute] = attribute([]byte(m.Key))
	}

	room := maxAttributes - len(attributes)
	plain, packed := q.divide(m.Headers, room)
	if env.Body != "" || env.Key != nil || len(packed) > 0 {
		plain, env.Headers = q.divide(m.Headers, room-1)
		env.Format = envelopeFormat
		encoded, _ := json.Marshal(env) // of types that cannot fail
		attributes[envelopeAttribute] = attribute(encoded)
	}
	for _, h := range plain {
		attributes[h.Name] = attribute(h.Value)
	}
	entry.MessageAttributes = attributes
	return entry
}

// divide picks up to room headers to be attributes. It begins at the end, because the id and a dead
// letter's cause stand there, and because the last header of a name is the one that counts.
func (q Queue) divide(headers []actors.Header, room int) (plain []actors.Header, packed []header) {
	seen := map[string]bool{q.KeyAttribute: !q.FIFO()}
	for _, h := range slices.Backward(headers) {
		if len(plain) < room && !seen[h.Name] && len(h.Value) > 0 && isAttributeName(h.Name) {
			plain = append(plain, h)
		} else {
			packed = append(packed, header{[]byte(h.Name), h.Value})
		}
		seen[h.Name] = true
	}
	slices.Reverse(packed)
	return plain, packed
}

// Decode returns the key, value and headers of any client's message. It fails only for an envelope
// of a newer format. One that cannot be read is not ours, and so is a header like any other.
func (q Queue) Decode(received types.Message) (m producer.Message, err error) {
	m.Value = []byte(aws.ToString(received.Body))
	if q.FIFO() {
		m.Key = Group(received)
	}
	var env envelope
	enveloped := json.Unmarshal(bytesOf(received.MessageAttributes[envelopeAttribute]), &env) == nil
	if env.Format > envelopeFormat {
		return m, fmt.Errorf("its envelope has format %d, from a newer release of lull: upgrade this program", env.Format)
	}
	enveloped = enveloped && env.open(&m)
	for _, name := range slices.Sorted(maps.Keys(received.MessageAttributes)) {
		switch value := bytesOf(received.MessageAttributes[name]); {
		case name == envelopeAttribute && enveloped:
		case name == q.KeyAttribute && !q.FIFO():
			m.Key = string(value)
		default:
			m.Headers = append(m.Headers, actors.Header{Name: name, Value: value})
		}
	}
	return m, nil
}

// open restores what the envelope carries, or else changes nothing and reports false.
func (e envelope) open(m *producer.Message) bool {
	if e.Format != envelopeFormat {
		return false
	}
	switch e.Body {
	case "empty":
		m.Value = nil
	case "base64":
		value, err := base64.StdEncoding.AppendDecode(nil, m.Value)
		if err != nil {
			return false
		}
		m.Value = value
	}
	if e.Key != nil {
		m.Key = string(*e.Key)
	}
	for _, h := range e.Headers {
		m.Headers = append(m.Headers, actors.Header{Name: string(h[0]), Value: h[1]})
	}
	return true
}

// Group returns the message group of a message that was received.
func Group(m types.Message) string {
	return m.Attributes[string(types.MessageSystemAttributeNameMessageGroupId)]
}

// Size returns the bytes of an entry as SQS counts them.
func Size(entry types.SendMessageBatchRequestEntry) int {
	bytes := len(*entry.MessageBody)
	for name, a := range entry.MessageAttributes {
		bytes += len(name) + len(*a.DataType) + len(aws.ToString(a.StringValue)) + len(a.BinaryValue)
	}
	return bytes
}

// groupOf returns the key if SQS allows that as a group. Messages with no key share no group.
func groupOf(m producer.Message) string {
	switch {
	case m.Key == "":
		return digest([]byte(m.ID), nil)
	case len(m.Key) > maxIDLength || strings.ContainsFunc(m.Key, func(r rune) bool { return r < '!' || r > '~' }):
		return digest([]byte(m.Key))
	}
	return m.Key
}

// fingerprint is the same only for a true repeat. SQS silently drops a message whose fingerprint it
// has seen, and an id alone may be shared by messages to several keys, or by a redriven one.
func fingerprint(m producer.Message) string {
	parts := [][]byte{[]byte(m.ID), []byte(m.Key), m.Value}
	for _, h := range m.Headers {
		if h.Name != traceparent.Header {
			parts = append(parts, []byte(h.Name), h.Value)
		}
	}
	return digest(parts...)
}

func digest(parts ...[]byte) string {
	h := sha256.New()
	for _, part := range parts {
		h.Write(binary.AppendUvarint(nil, uint64(len(part))))
		h.Write(part)
	}
	return hex.EncodeToString(h.Sum(nil))
}

func attribute(value []byte) types.MessageAttributeValue {
	if isText(value) {
		return types.MessageAttributeValue{DataType: aws.String("String"), StringValue: aws.String(string(value))}
	}
	return types.MessageAttributeValue{DataType: aws.String("Binary"), BinaryValue: value}
}

func bytesOf(a types.MessageAttributeValue) []byte {
	if a.StringValue != nil {
		return []byte(*a.StringValue)
	}
	return a.BinaryValue
}

// isText reports whether b holds only the characters that SQS allows, which are those of XML.
func isText(b []byte) bool {
	for _, r := range string(b) {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
			return false
		}
	}
	return utf8.Valid(b)
}

var (
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`^(?i:aws|amazon)\.`)
)

func isAttributeName(name string) bool {
	return len(name) <= 256 && name != envelopeAttribute && attributeName.MatchString(name) && !reservedName.MatchString(name)
}
