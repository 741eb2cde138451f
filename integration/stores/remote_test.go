//go:build integration

package stores_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

type logOpener func(*supervisor.Root) eventstore.LogStore

// start returns a store in a runtime that ends with the test, and the result of its start-up.
func (open logOpener) start(t testing.TB) (eventstore.LogStore, *supervisor.Root, error) {
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod, Logger: slog.New(slog.DiscardHandler)})
	store := open(root)
	t.Cleanup(func() { _, _ = root.Stop(context.Background()) })
	return store, root, root.Start(t.Context())
}

func (open logOpener) running(t testing.TB) eventstore.LogStore {
	t.Helper()
	store, _, err := open.start(t)
	require.NoError(t, err)
	return store
}

func (open logOpener) refusal(t testing.TB) error {
	_, _, err := open.start(t)
	return err
}

// oneRecord returns an append of the record numbered seq.
func oneRecord(key string, seq int64) eventstore.Append {
	return eventstore.Append{
		Stream:  eventstore.Stream{Kind: "account", Key: key},
		Records: []eventstore.Record{{Seq: seq, RequestID: fmt.Sprint("request-", seq), Body: []byte(`{"amount":5}`)}},
	}
}

// wholeLog returns "key/seq" for each entry.
func wholeLog(t testing.TB, store eventstore.LogStore) (all []string) {
	t.Helper()
	entries, err := store.ReadLog(t.Context(), "", 1<<20)
	require.NoError(t, err)
	for _, e := range entries {
		all = append(all, fmt.Sprint(e.Stream.Key, "/", e.Seq))
	}
	return all
}

// keepsConfirmedAppendsThroughACrash kills the server under load. The same runtime must carry on,
// with a log that agrees with the streams, and must stop cleanly while the server is down.
func keepsConfirmedAppendsThroughACrash(t *testing.T, server *servers.Server, open logOpener) {
	const writers, before, most = 16, 20, 5000
	store, root, err := open.start(t)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	confirmed := make([]int64, writers)
	var warm, writing sync.WaitGroup
	for i := range writers {
		warm.Add(1)
		writing.Go(func() {
			warmed := sync.OnceFunc(warm.Done)
			defer warmed()
			for confirmed[i] < most && store.Append(ctx, oneRecord(fmt.Sprint(i), confirmed[i]+1)) == nil {
				if confirmed[i]++; confirmed[i] == before {
					warmed()
				}
			}
		})
	}
	warm.Wait()
	server.Kill()
	cancel()
	writing.Wait()
	server.Restart()
	require.Eventually(t, func() bool { // behind any write that the client is still retrying
		_ = store.Append(t.Context(), oneRecord("after", 1))
		found, _ := store.Load(t.Context(), oneRecord("after", 1).Stream, 0, 1)
		return len(found) == 1
	}, time.Minute, 20*time.Millisecond)

	want := []string{"after/1"}
	for i, seq := range confirmed {
		records, err := store.Load(t.Context(), oneRecord(fmt.Sprint(i), 1).Stream, 0, most+1)
		require.NoError(t, err)
		require.GreaterOrEqual(t, int64(len(records)), max(seq, before))
		for _, r := range records {
			want = append(want, fmt.Sprint(i, "/", r.Seq))
		}
	}
	require.ElementsMatch(t, want, wholeLog(t, store))

	server.Kill()
	_, err = root.Stop(t.Context())
	require.NoError(t, err)
}

// losingProxy returns the address of a proxy to a server. The first request that holds marker
// reaches the server, but its connection is cut in place of the reply. Then lost turns true.
func losingProxy(t *testing.T, server, marker string) (addr string, lost *atomic.Bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	lost = new(atomic.Bool)
	// Either direction's end is the end of both.
	relay := func(to, from net.Conn, pass func([]byte) bool) {
		_, _ = io.Copy(valve{to, pass}, from)
		_, _ = to.Close(), from.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if err != nil {
				_ = near.Close()
				continue
			}
			var doomed atomic.Bool
			go relay(near, far, func([]byte) bool { return !doomed.Load() })
			go relay(far, near, func(request []byte) bool {
				if bytes.Contains(request, []byte(marker)) && !lost.Swap(true) {
					doomed.Store(true)
				}
				return true
			})
		}
	}()
	return listener.Addr().String(), lost
}

type valve struct {
	to   io.Writer
	pass func([]byte) bool
}

func (v valve) Write(p []byte) (int, error) {
	if !v.pass(p) {
		return 0, io.ErrClosedPipe
	}
	return v.to.Write(p)
}

// readsFormatOne checks a store that holds, in its first format, account 42 with two records and a
// snapshot, and subscription "totals" with a checkpoint at the first record and a timer.
func readsFormatOne(t *testing.T, store eventstore.LogStore) {
	ctx, account := t.Context(), oneRecord("42", 1).Stream
	want := slices.Concat(oneRecord("42", 1).Records, oneRecord("42", 2).Records)
	records, err := store.Load(ctx, account, 0, 10)
	require.NoError(t, err)
	require.Equal(t, want, records)
	records, err = store.Find(ctx, account, []string{"request-2"})
	require.NoError(t, err)
	require.Equal(t, want[1:], records)
	snapshot, err := store.LoadSnapshot(ctx, account)
	require.NoError(t, err)
	require.Equal(t, eventstore.Snapshot{Stream: account, Seq: 2, Body: []byte("10")}, snapshot)
	timers, err := store.Timers(ctx, "totals", 10)
	require.NoError(t, err)
	require.Equal(t, []eventstore.Timer{{ID: "expiry", Due: time.UnixMilli(1000).UTC(), Body: []byte("due")}}, timers)

	require.NoError(t, store.Append(ctx, oneRecord("42", 3)))
	at, err := store.Claim(ctx, "totals", "new", time.Minute)
	require.NoError(t, err)
	entries, err := store.ReadLog(ctx, at, 10)
	require.NoError(t, err)
	require.Len(t, entries, 2)
	require.Equal(t, want[1], entries[0].Record)
	require.Equal(t, account, entries[0].Stream)
}

// appendTogether makes n appends at once, each to a stream of its own.
func appendTogether(t *testing.T, store eventstore.LogStore, n int) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { assert.NoError(t, store.Append(t.Context(), oneRecord(fmt.Sprint(i), 1))) })
	}
	all.Wait()
}
