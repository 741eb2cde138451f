package eventstore_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
)

func TestACommitOfTheFirstFormatIsDecodedAndEncodedUnchanged(t *testing.T) {
	const body = `{"format":1,"version":2,"time_us":1000001,"fingerprint":"18446744073709551615","correlation":"order",` +
		`"causation":"cause","metadata":{"user":"u"},"events":[{"name":"A","data":{"n":1}},{"name":"B","bytes":"AP8="}]}`
	commit, err := eventstore.Record{Body: []byte(body)}.Decode()
	require.NoError(t, err)
	require.Equal(t, "1970-01-01 00:00:01.000001 +0000 UTC", commit.Time().String())
	require.Equal(t, `{"n":1}`, string(commit.Events[0].Data()))
	require.Equal(t, "\x00\xff", string(commit.Events[1].Data()))
	again, err := commit.Encode()
	require.NoError(t, err)
	require.JSONEq(t, body, string(again))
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
