package storetest

import (
	"fmt"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

type snapshotRig = rig[eventstore.Snapshots]

func snapshotOf(stream eventstore.Stream, seq int) eventstore.Snapshot {
	return eventstore.Snapshot{Stream: stream, Seq: int64(seq), Body: fmt.Appendf(nil, "%q at %d", stream, seq)}
}

// save writes each list from a runtime of its own, all at once. The stops wait for the writes.
func save(r *snapshotRig, lists ...[]eventstore.Snapshot) {
	r.Helper()
	caches, roots := make([]eventstore.Snapshots, len(lists)), make([]*supervisor.Root, len(lists))
	for i := range lists {
		caches[i], roots[i] = r.start()
	}
	together(len(lists), func(i int) {
		for _, s := range lists[i] {
			assert.True(r, caches[i].SaveSnapshot(s.Stream, s.Seq, func() []byte { return s.Body }))
		}
	})
	for _, root := range roots {
		r.stop(root)
	}
}

func cached(r *snapshotRig, cache eventstore.Snapshots, want ...eventstore.Snapshot) {
	r.Helper()
	for _, s := range want {
		got, err := cache.LoadSnapshot(r.Context(), s.Stream)
		require.NoError(r, err)
		require.Equal(r, s.Seq, got.Seq, "the snapshot of %q", s.Stream)
		require.Equal(r, brief(s.Body), brief(got.Body), "the snapshot of %q", s.Stream)
	}
}

func snapshotsNeverGoBack(r *snapshotRig) {
	cache, a, b := r.open(), r.stream("a"), r.stream("b")
	cached(r, cache, eventstore.Snapshot{Stream: a})
	save(r, []eventstore.Snapshot{snapshotOf(a, 9)})
	save(r, []eventstore.Snapshot{snapshotOf(a, 10)})
	cached(r, cache, snapshotOf(a, 10))
	save(r, []eventstore.Snapshot{snapshotOf(a, 9), snapshotOf(b, 1)})
	cached(r, cache, snapshotOf(a, 10), snapshotOf(b, 1))

	// A state of a new schema replaces an old one at the same record.
	reshaped := eventstore.Snapshot{Stream: a, Seq: 10, Body: []byte("reshaped")}
	save(r, []eventstore.Snapshot{reshaped})
	cached(r, cache, reshaped)

	var one, other, want []eventstore.Snapshot
	for i := range r.scaled(40, 6) {
		one, other = append(one, snapshotOf(r.stream(i), 1+i%2)), append(other, snapshotOf(r.stream(i), 2-i%2))
		want = append(want, snapshotOf(r.stream(i), 2))
	}
	save(r, one, other)
	cached(r, cache, want...)
}

func snapshotsKeepApart(r *snapshotRig) {
	var all []eventstore.Snapshot
	for i, stream := range awkwardStreams(r.id) {
		all = append(all, snapshotOf(stream, i+1))
	}
	save(r, all)
	cached(r, r.open(), all...)
}

func snapshotsAreExact(r *snapshotRig) {
	cache, largest := r.open(), 1<<20
	if store, ok := cache.(eventstore.Store); ok {
		largest = store.Limits().SnapshotBytes
	}
	all := []eventstore.Snapshot{
		{Stream: r.stream("binary"), Seq: 1, Body: []byte("\x00\xff \n")},
		{Stream: r.stream("late"), Seq: 1 << 40, Body: []byte(`{"b":1.0, "a":2}`)},
		{Stream: eventstore.Stream{Kind: r.id, Key: longest("", eventstore.MaxKeyLength)}, Seq: 1, Body: random(largest)},
	}
	save(r, all)
	cached(r, cache, all...)
}
