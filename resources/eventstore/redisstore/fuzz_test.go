package redisstore

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
)

// FuzzRecord checks that any record comes back, and that any stored value is split or refused.
func FuzzRecord(f *testing.F) {
	f.Add("1", "2:id{}")
	f.Add("1", "0")
	f.Add("-", "9223372036854775807:")
	f.Fuzz(func(t *testing.T, seq, value string) {
		if r, err := decodeRecord(seq, value); err == nil {
			require.Contains(t, value, ":"+r.RequestID+string(r.Body))
		}
		records, err := decodeRecords(nil, []string{"7", join(seq, value), "more"})
		require.NoError(t, err)
		require.Equal(t, []eventstore.Record{{Seq: 7, RequestID: seq, Body: []byte(value)}}, records)
	})
}
