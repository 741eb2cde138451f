package eventstore_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
)

func TestACommitOfTheFirstFormatIsDecodedAndEncodedWithItsChecksum(t *testing.T) {
	const body = `{"format":1,"version":2,"time_us":1000001,"fingerprint":"18446744073709551615","correlation":"order",` +
		`"causation":"cause","metadata":{"user":"u"},"events":[{"name":"A","data":{"n":1}},{"name":"B","bytes":"AP8="}]}`
	commit, err := eventstore.Record{Body: []byte(body)}.Decode()
	require.NoError(t, err)
	require.Equal(t, "1970-01-01 00:00:01.000001 +0000 UTC", commit.Time().String())
	require.Equal(t, `{"n":1}`, string(commit.Events[0].Data()))
	require.Equal(t, "\x00\xff", string(commit.Events[1].Data()))
	again, err := commit.Encode()
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf(`%s,"crc32":"%08x"}`, body[:len(body)-1], crc32.ChecksumIEEE([]byte(body[:len(body)-1]))), string(again))
}

func TestANewerFormatIsToldFromABodyThatIsNoCommit(t *testing.T) {
	_, err := eventstore.Record{Body: []byte(`{"format":2,"version":"reshaped"}`)}.Decode()
	require.ErrorIs(t, err, eventstore.ErrFormat)
	for _, body := range []string{``, `{}`, `[]`, `{"format":1,"events":[{}]}`} {
		_, err := eventstore.Record{Seq: 7, Body: []byte(body)}.Decode()
		require.ErrorContains(t, err, "record 7")
		require.NotErrorIs(t, err, eventstore.ErrFormat)
	}
}

func TestAChangedDigitIsNeverReadAsAnotherAmount(t *testing.T) {
	body, err := (&eventstore.Commit{Version: 1, Events: []eventstore.Event{{Name: "Paid", JSON: []byte(`{"amount":15}`)}}}).Encode()
	require.NoError(t, err)
	_, err = eventstore.Record{Seq: 7, Body: bytes.Replace(body, []byte(":15"), []byte(":95"), 1)}.Decode()
	require.ErrorContains(t, err, "record 7: it is damaged")
}

// FuzzCommit checks that what is decoded can be stored again, and that damage to a byte of that
// is refused or changes nothing.
func FuzzCommit(f *testing.F) {
	f.Add([]byte(`{"format":1,"version":2,"time_us":1,"fingerprint":"7","metadata":{"a":"b"},"events":[{"name":"A","data":{"n":1}},{"name":"B","bytes":"AP8="}]}`), uint(22), byte(1))
	f.Add([]byte(`{"format":1,"version":0,"trace":"00","rejection":["no"]}`), uint(60), byte(32))
	f.Fuzz(func(t *testing.T, body []byte, at uint, flip byte) {
		commit, err := eventstore.Record{Body: body}.Decode()
		if err != nil {
			return
		}
		require.GreaterOrEqual(t, commit.Version, int64(len(commit.Events)))
		stored, err := commit.Encode()
		require.NoError(t, err)
		want, err := eventstore.Record{Body: stored}.Decode()
		require.NoError(t, err)

		stored[at%uint(len(stored))] ^= flip
		if got, err := (eventstore.Record{Body: stored}).Decode(); err == nil {
			require.Equal(t, want, got)
		}
	})
}
