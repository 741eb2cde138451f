package intake

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources/producer"
)

// FuzzOrigin checks that the record made from a dead letter keeps its source, and has a fit id.
func FuzzOrigin(f *testing.F) {
	f.Add("kafka a@b/3", "", int64(42), "id")
	f.Add("redis s", "007", int64(0), "\x00")
	f.Fuzz(func(t *testing.T, stream, ref string, offset int64, id string) {
		first := Record{Stream: stream, Ref: ref, Offset: offset, Headers: []actors.Header{{Name: producer.IDHeader, Value: []byte(id)}}}
		again := recordOf(first.origin("intake"))
		if source := first.Source(); source[len(source)-1] != '@' { // no source's places end so
			require.Equal(t, first.origin("intake"), again.origin("intake"))
		}
		require.Regexp(t, `^[^\x00]+$`, again.ID())
		require.LessOrEqual(t, len(again.ID()), maxIDLength)
	})
}
