package redisintake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var plenty = intake.Room{Records: 100, Bytes: 1 << 20}

// stream is one stream on miniredis, whose readers the test drives itself.
type stream struct {
	*testing.T
	*source
	server *miniredis.Miniredis
}

func newStream(t *testing.T, values ...string) stream {
	server, root := miniredis.RunT(t), supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	s := stream{t, newSource(root, Config{Addr: server.Addr(), Streams: []string{"s"}, Group: "g", SessionTimeout: time.Hour}), server}
	t.Cleanup(func() {
		_, err := root.Stop(context.Background())
		require.NoError(t, err)
	})
	require.NoError(t, s.Open(t.Context()))
	s.add(values...)
	return s
}

func (s stream) add(values ...string) {
	for _, v := range values {
		_, err := s.server.XAdd("s", "*", []string{"key", "k", "value", v})
		require.NoError(s, err)
	}
}

// take returns a reader, or nil if the lease is refused.
func (s stream) take(token string) *reader {
	l := newLease(s.source, "s", token)
	granted, err := l.acquire(s.Context())
	if require.NoError(s, err); !granted {
		return nil
	}
	return newReader(l)
}

func (s stream) expect(r *reader, values ...string) (records []intake.Record) {
	s.Helper()
	for len(records) == 0 {
		var err error
		records, err = r.Fetch(s.Context(), plenty)
		require.NoError(s, err)
	}
	var got []string
	for _, record := range records {
		got = append(got, string(record.Value))
	}
	require.Equal(s, values, got)
	return slices.Clone(records)
}

func TestASuccessorWaitsForTheLeaseAndGetsWhatWasNotAcknowledgedFirst(t *testing.T) {
	s := newStream(t, "1", "2", "3")
	first := s.take("first")
	records := s.expect(first, "1", "2", "3")
	require.NoError(t, first.Settle(t.Context(), &intake.Batch{Done: []*intake.Record{&records[0]}, Back: []*intake.Record{&records[1]}}))
	require.Nil(t, s.take("second"))

	require.NoError(t, first.lease.release(t.Context()))
	s.add("4")
	second := s.take("second")
	s.expect(second, "2", "3")
	s.expect(second, "4")
}

func TestRedisRefusesAReaderWhoseLeaseHasRunOut(t *testing.T) {
	s := newStream(t, "1")
	r := s.take("first")
	records := s.expect(r, "1")
	s.server.FastForward(time.Hour)
	s.add("2")

	_, err := r.Fetch(t.Context(), plenty)
	require.ErrorContains(t, err, "NOGROUP")
	_, err = r.Fetch(t.Context(), plenty)
	require.ErrorIs(t, err, intake.ErrTermOver)
	require.ErrorIs(t, r.Settle(t.Context(), &intake.Batch{Done: []*intake.Record{&records[0]}}), intake.ErrTermOver)
	require.EqualValues(t, 1, s.client.XPending(t.Context(), "s", "g").Val().Count)
}

func TestALateRenewalDoesNotReviveATerm(t *testing.T) {
	r := newStream(t).take("first")
	require.True(t, r.Holds(nil))
	r.lease.born = r.lease.born.Add(-time.Hour)
	r.lease.renew(t.Context())
	require.Positive(t, r.lease.left(), "Redis did renew it")
	require.False(t, r.Holds(nil))
}

func TestAFetchAsksForNoMoreThanTheRoomShouldHold(t *testing.T) {
	s := newStream(t, slices.Repeat([]string{strings.Repeat("x", 1000)}, 3*firstCount)...)
	r := s.take("first")
	s.expect(r, slices.Repeat([]string{strings.Repeat("x", 1000)}, firstCount)...)
	for room, want := range map[intake.Room]int{{Records: 2, Bytes: 1 << 20}: 2, {Records: 9, Bytes: 3900}: 3, {Records: 9, Bytes: 1}: 1} {
		records, err := r.Fetch(t.Context(), room)
		require.NoError(t, err)
		require.Len(t, records, want)
	}
}

func TestSharesAddUpToTheStreamsAndDifferByOneAtMost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		streams, members := rapid.IntRange(1, 100).Draw(t, "streams"), rapid.IntRange(1, 100).Draw(t, "members")
		total := 0
		for rank := range members {
			require.InDelta(t, float64(streams)/float64(members), share(streams, members, rank), 0.999)
			total += share(streams, members, rank)
		}
		require.Equal(t, streams, total)
	})
}

func TestAnyEntryIsReadFromEitherProtocolAndNoCutReplyPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key, value := rapid.String().Draw(t, "key"), rapid.SliceOf(rapid.Byte()).Draw(t, "value")
		names := rapid.SliceOf(rapid.SampledFrom([]string{"key", "value", "", "a\r\n", "b"})).Draw(t, "headers")
		bulk := func(s string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(s), s) }
		entry := fmt.Sprintf("*2\r\n%s*%d\r\n", bulk("5-1"), 4+2*len(names)) + bulk("value") + bulk(string(value)) + bulk("key") + bulk(key)
		want := intake.Record{Key: key, Value: append([]byte{}, value...), Ref: "5-1", Time: time.UnixMilli(5)}
		for i, name := range names {
			entry += bulk(name) + bulk(fmt.Sprint(i))
			want.Headers = append(want.Headers, actors.Header{Name: name, Value: fmt.Append(nil, i)})
		}
		var p page
		for start, null := range map[string]string{"*1\r\n*2\r\n": "*-1\r\n", "%1\r\n": "_\r\n"} {
			reply := []byte(start + bulk("s") + "*2\r\n" + entry + "*2\r\n" + bulk("6-0") + null)
			require.Error(t, p.parse(reply[:rapid.IntRange(0, len(reply)-1).Draw(t, "cut")]))
			require.NoError(t, p.parse(reply))
			clear(reply)
			require.Equal(t, []intake.Record{want}, p.records)
			require.Equal(t, []string{"6-0"}, p.trimmed)
		}
	})
}

func TestMistakesComeBackFromStart(t *testing.T) {
	addr := miniredis.RunT(t).Addr()
	small, ring := redis.NewClient(&redis.Options{Addr: addr, PoolSize: 3}), redis.NewRing(&redis.RingOptions{})
	for want, cfg := range map[string]Config{
		"neither Addr nor Client":       {},
		"Streams is empty":              {Addr: addr},
		"Group is empty":                {Addr: addr},
		"Streams holds an empty name":   {Addr: addr, Streams: []string{""}},
		"Streams holds a name twice":    {Addr: addr, Streams: []string{"a", "b", "a"}},
		"the limit is 1024":             {Addr: addr, Streams: make([]string, 1025)},
		"SessionTimeout is 10ns":        {Addr: addr, SessionTimeout: 10},
		"MinIdle is -1ns":               {Addr: addr, MinIdle: -1},
		"PoolSize is 3: 2 streams need": {Client: small, Streams: []string{"a", "b"}},
		"Client is a *redis.Ring":       {Client: ring},
	} {
		root := supervisor.New(supervisor.Config{})
		in := New(root, cfg, intake.Route{})
		require.ErrorContains(t, root.Start(t.Context()), want)
		require.False(t, in.Owns("key"))
	}
	require.NoError(t, small.Close())
	require.NoError(t, ring.Close())
}

// FuzzPage checks that a reply which is accepted yields no more than it holds, and is not kept.
func FuzzPage(f *testing.F) {
	const entries = "$1\r\ns\r\n*2\r\n*2\r\n$3\r\n5-1\r\n*6\r\n$3\r\nkey\r\n$1\r\nk\r\n$5\r\nvalue\r\n$1\r\nv\r\n$1\r\nh\r\n$1\r\nx\r\n*2\r\n$3\r\n6-0\r\n"
	for _, reply := range []string{"*1\r\n*2\r\n" + entries + "*-1\r\n", "%1\r\n" + entries + "_\r\n", "-NOGROUP\r\n", "*99999999999\r\n"} {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var p, again page
		reply := []byte(text)
		if p.parse(reply) != nil {
			return
		}
		clear(reply)
		require.NoError(t, again.parse([]byte(text)))
		require.Equal(t, again.records, p.records)
		for _, r := range p.records {
			require.Contains(t, text, r.Key)
			require.Contains(t, text, string(r.Value))
		}
		require.Error(t, p.parse([]byte(text[:len(text)-1])), "a reply that is cut short")
	})
}
