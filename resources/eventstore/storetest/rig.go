package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// rig is what one check works with.
type rig[S any] struct {
	testing.TB
	Config
	opener func(*supervisor.Root) S
	// id starts the names of the check's kinds and subscriptions, as checks share a database.
	id string
	// patience bounds a wait for something that a correct store does soon.
	patience time.Duration
}

func newRig[S any](t testing.TB, cfg Config, open func(*supervisor.Root) S) *rig[S] {
	return &rig[S]{TB: t, Config: cfg, opener: open, id: rand.Text()[:10], patience: time.Minute}
}

// start opens the store in a runtime of its own, which ends with the check at the latest.
func (r *rig[S]) start() (S, *supervisor.Root) {
	r.Helper()
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod, StartTimeout: time.Minute, StopTimeout: time.Minute})
	store := r.opener(root)
	r.Cleanup(func() {
		select {
		case <-root.Done():
		default:
			r.stop(root)
		}
	})
	require.NoError(r, root.Start(r.Context()))
	return store, root
}

func (r *rig[S]) open() S {
	r.Helper()
	store, _ := r.start()
	return store
}

func (r *rig[S]) stop(root *supervisor.Root) {
	r.Helper()
	_, err := root.Stop(context.Background())
	require.NoError(r, err)
}

// scaled returns a count to suit the server.
func (r *rig[S]) scaled(usual, slow int) int {
	if r.Slow {
		return slow
	}
	return usual
}

func (r *rig[S]) stream(key any) eventstore.Stream {
	return eventstore.Stream{Kind: r.id, Key: fmt.Sprint(key)}
}

// await polls until done reports true. The database's clock gives no other signal.
func (r *rig[S]) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(r.patience); !done(); time.Sleep(5 * time.Millisecond) {
		require.True(r, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// together runs n calls at once and waits for them. They may fail the check, but not end it.
func together(n int, call func(i int)) {
	var group sync.WaitGroup
	gate := make(chan struct{})
	for i := range n {
		group.Go(func() { <-gate; call(i) })
	}
	close(gate)
	group.Wait()
}

// records returns one record for each request id, numbered from seq.
func records(seq int, requestIDs ...string) []eventstore.Record {
	made := make([]eventstore.Record, len(requestIDs))
	for i, id := range requestIDs {
		made[i] = eventstore.Record{Seq: int64(seq + i), RequestID: id, Body: fmt.Appendf(nil, `{"seq":%d,"id":"%x"}`, seq+i, id)}
	}
	return made
}

// series returns n records numbered from seq, with request ids that start with prefix.
func series(prefix string, seq, n int) []eventstore.Record {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint(prefix, "-", seq+i)
	}
	return records(seq, ids...)
}

func requestIDs(of []eventstore.Record) (ids []string) {
	for _, r := range of {
		ids = append(ids, r.RequestID)
	}
	return ids
}

// brief stands for a body in a comparison, so that a failure does not print megabytes.
func brief(body []byte) string {
	return fmt.Sprintf("%.80q (%d bytes, checksum %08x)", body, len(body), crc32.ChecksumIEEE(body))
}

func briefs(of []eventstore.Record) (lines []string) {
	for _, r := range of {
		lines = append(lines, fmt.Sprintf("%d %q %s", r.Seq, r.RequestID, brief(r.Body)))
	}
	return lines
}

// tape is one stream of one store.
type tape struct {
	testing.TB
	store  eventstore.Store
	stream eventstore.Stream
}

func (t tape) try(rs []eventstore.Record) error {
	return t.store.Append(t.Context(), eventstore.Append{Stream: t.stream, Records: rs})
}

// add stores records, in as many appends as the store's limits need.
func (t tape) add(rs []eventstore.Record) {
	t.Helper()
	limits := t.store.Limits()
	for len(rs) > 0 {
		n := 1
		for bytes := t.stream.Size(rs[0]); n < min(len(rs), limits.AppendRecords); n++ {
			if bytes += t.stream.Size(rs[n]); bytes > limits.BatchBytes {
				break
			}
		}
		require.NoError(t, t.try(rs[:n]), "append to %q", t.stream)
		rs = rs[n:]
	}
}

func (t tape) refuses(rs []eventstore.Record, why string) {
	t.Helper()
	require.ErrorIs(t, t.try(rs), eventstore.ErrConflict, why)
}

func (t tape) load(after, limit int) []eventstore.Record {
	t.Helper()
	loaded, err := t.store.Load(t.Context(), t.stream, int64(after), limit)
	require.NoError(t, err)
	return loaded
}

// holds checks that the stream is exactly want.
func (t tape) holds(want []eventstore.Record) {
	t.Helper()
	require.Equal(t, briefs(want), briefs(t.load(0, len(want)+10)), "the records of %q", t.stream)
}

func (t tape) finds(want []eventstore.Record, ids ...string) {
	t.Helper()
	found, err := t.store.Find(t.Context(), t.stream, ids)
	require.NoError(t, err)
	require.ElementsMatch(t, briefs(want), briefs(found), "the records found in %q", t.stream)
}
