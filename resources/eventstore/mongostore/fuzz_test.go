package mongostore

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lull-go/lull/resources/eventstore"
)

// FuzzDocument checks that names and bodies of any bytes come back from a document.
func FuzzDocument(f *testing.F) {
	f.Add("kind", "\xff\x00", "$id.", "{}", int64(1))
	f.Fuzz(func(t *testing.T, kind, key, id, body string, seq int64) {
		stream, want := eventstore.Stream{Kind: kind, Key: key}, eventstore.Record{Seq: seq, RequestID: id, Body: []byte(body)}
		stored, err := bson.Marshal(newDocument(eventstore.Append{Stream: stream, Records: []eventstore.Record{want}}))
		require.NoError(t, err)
		var doc document
		require.NoError(t, bson.Unmarshal(stored, &doc))
		require.Equal(t, stream, doc.stream())
		require.Equal(t, want, doc.Records[0].decode())
	})
}
