package saga

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/seal"
)

// FuzzAlarm checks that damage to a stored timer is refused or changes nothing. One that pointed at
// an earlier event would be taken for cancelled.
func FuzzAlarm(f *testing.F) {
	f.Add([]byte(`{"format":1,"key":"cw==","seq":3,"version":3,"name":"YQ=="}`), uint(43), byte(1))
	f.Fuzz(func(t *testing.T, body []byte, at uint, flip byte) {
		want, err := decodeAlarm(&intake.Record{Value: body})
		if err != nil {
			return
		}
		stored, err := seal.Marshal(&want)
		require.NoError(t, err)
		stored[at%uint(len(stored))] ^= flip
		if got, err := decodeAlarm(&intake.Record{Value: stored}); err == nil || flip == 0 {
			require.Equal(t, want, got)
		}
	})
}
