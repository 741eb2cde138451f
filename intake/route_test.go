package intake_test

import (
	"context"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/resources/producer"
)

type letters chan actors.DeadLetter

func (l letters) Put(_ context.Context, letter actors.DeadLetter) error {
	l <- letter
	return nil
}

func errorOf[M any](r *intake.Record) (string, error) {
	_, err := intake.JSON[M](r)
	return "", err
}

func TestErrorsNeverQuoteAPayload(t *testing.T) {
	type quoted struct {
		N int `json:",string"`
	}
	for name, c := range map[string]struct {
		value  string
		decode func(*intake.Record) (string, error)
	}{
		"syntax":  {`4111x`, errorOf[int]},
		"range":   {`4111`, errorOf[int8]},
		"time":    {`"4111"`, errorOf[time.Time]},
		"address": {`"4111"`, errorOf[netip.Addr]},
		"quoted":  {`{"N":"x4111"}`, errorOf[quoted]},
		"number": {`4111x`, func(r *intake.Record) (string, error) {
			_, err := strconv.Atoi(string(r.Value))
			return "", err
		}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, r *rig) {
				sink := make(letters, 1)
				r.kind.DeadLetters, r.decode = sink, c.decode
				r.start()
				require.NoError(t, r.Publish(t.Context(), []producer.Message{{Key: "a", Value: []byte(c.value)}}))
				letter := <-sink
				require.Contains(t, letter.Error, "decode fake@0")
				require.NotContains(t, letter.Error, "4111")
				require.Zero(t, r.logged("4111"))
			})
		})
	}
}

func TestARecordWhoseKeyIsTooLongIsMalformed(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		sink, key := make(letters, 1), strings.Repeat("k", actors.MaxKeyLength+1)
		r.kind.DeadLetters = sink
		r.start()
		require.NoError(t, r.Publish(t.Context(), []producer.Message{{Key: key}}))
		letter := <-sink
		require.Equal(t, key, letter.Key)
		require.Contains(t, letter.Error, "1025 bytes")
	})
}

func TestADecoderCanRejectARecord(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.decode = func(*intake.Record) (string, error) { return "", actors.Reject(errRefused) }
		r.start()
		r.publish("a0")
		require.Empty(t, r.see(&r.handled))
		require.Empty(t, r.Left())
	})
}

func TestAnIDIsItsHeaderOrTellsRecordsApart(t *testing.T) {
	withID := func(id string) intake.Record {
		return intake.Record{Headers: []actors.Header{{Name: producer.IDHeader, Value: []byte(id)}}}
	}
	require.Equal(t, "order-7", new(withID("order-7")).ID())

	seen := map[string]bool{}
	for _, r := range []intake.Record{
		{}, {Key: "a"}, {Value: []byte("a")}, {Stream: "a"}, {Offset: 1}, {Ref: "a"}, {Time: time.Unix(1, 0)},
		withID("\xff"), withID("\x00"), withID(strings.Repeat("a", 300)), withID(strings.Repeat("a", 301)),
	} {
		require.Regexp(t, "^[0-9a-f]{32}$", r.ID())
		require.False(t, seen[r.ID()], "%+v", r)
		seen[r.ID()] = true
	}
}
