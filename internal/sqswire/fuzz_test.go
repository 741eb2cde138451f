package sqswire

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources/producer"
)

var queues = []Queue{{"q", DefaultKeyAttribute}, {"q.fifo", DefaultKeyAttribute}}

// FuzzRoundTrip checks that any message comes back, from either sort of queue.
func FuzzRoundTrip(f *testing.F) {
	f.Add("k", "v", "name", "value", uint8(1))
	f.Add("\xff", "\x00", envelopeAttribute, `{"format":2}`, uint8(12))
	f.Add("", "", DefaultKeyAttribute, "other", uint8(2))
	f.Fuzz(func(t *testing.T, key, value, name, text string, headers uint8) {
		sent := producer.Message{Key: key, Value: []byte(value)}
		for i := range int(headers % 16) {
			sent.Headers = append(sent.Headers, actors.Header{Name: name[:len(name)-i%(len(name)+1)], Value: []byte(text[i%(len(text)+1):])})
		}
		for _, q := range queues {
			entry := q.Encode(sent)
			require.LessOrEqual(t, len(entry.MessageAttributes), maxAttributes)
			received := types.Message{Body: entry.MessageBody, MessageAttributes: entry.MessageAttributes}
			if q.FIFO() {
				received.Attributes = map[string]string{"MessageGroupId": *entry.MessageGroupId}
			}
			got, err := q.Decode(received)
			require.NoError(t, err)
			require.Equal(t, []string{key, value}, []string{got.Key, string(got.Value)})
			require.Len(t, got.Headers, len(sent.Headers))
			for _, h := range sent.Headers {
				require.Equal(t, actors.Origin{Headers: sent.Headers}.Header(h.Name), actors.Origin{Headers: got.Headers}.Header(h.Name))
			}
		}
	})
}

// FuzzEnvelope checks that an envelope is opened, refused as newer, or passed on with its message.
func FuzzEnvelope(f *testing.F) {
	f.Add("AP8=", []byte(`{"format":1,"body":"base64","key":"aw==","headers":[["bg==","dg=="]]}`))
	f.Add("-", []byte(`{"format":2}`))
	f.Add("!", []byte(`{"format":1,"body":"base64"}`))
	f.Fuzz(func(t *testing.T, body string, envelope []byte) {
		m, err := queues[0].Decode(types.Message{Body: &body, MessageAttributes: map[string]types.MessageAttributeValue{envelopeAttribute: attribute(envelope)}})
		switch {
		case err != nil:
			require.ErrorContains(t, err, "newer release")
		case len(m.Headers) == 1 && string(m.Headers[0].Value) == string(envelope):
			require.Equal(t, producer.Message{Value: []byte(body), Headers: m.Headers}, m)
		default:
			require.Contains(t, string(envelope), "1", "only the first format is opened")
		}
	})
}
