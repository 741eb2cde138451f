package storetest

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
)

type logRig = rig[eventstore.LogStore]

// follower reads a log as a subscription does.
type follower struct {
	*logRig
	log     eventstore.Log
	at      eventstore.Position
	entries []eventstore.Entry
}

// follow begins after what earlier checks have written.
func follow(r *logRig, log eventstore.Log) *follower {
	return &follower{logRig: r, log: log, at: head(r, log)}
}

func head(r *logRig, log eventstore.Log) eventstore.Position {
	r.Helper()
	at, err := log.Head(r.Context())
	require.NoError(r, err)
	return at
}

// next reads one page, and returns its length.
func (f *follower) next(limit int) int {
	f.Helper()
	page, err := f.log.ReadLog(f.Context(), f.at, limit)
	require.NoError(f, err)
	require.LessOrEqual(f, len(page), limit, "the length of a page")
	for _, e := range page {
		require.Greater(f, string(e.Position), string(f.at), "positions must sort as strings")
		require.Regexp(f, printable, string(e.Position))
		f.at = e.Position
	}
	f.entries = append(f.entries, page...)
	return len(page)
}

// catchUp reads up to the head, at a time when nothing is being written.
func (f *follower) catchUp(limit int) {
	f.Helper()
	end := head(f.logRig, f.log)
	f.await("the log to reach its head", func() bool {
		for f.at < end && f.next(limit) > 0 {
			continue
		}
		return f.at >= end
	})
	require.Equal(f, end, f.at, "the head must be the position of the last entry")
}

func (f *follower) saw(want map[eventstore.Stream][]eventstore.Record) {
	f.Helper()
	got := map[eventstore.Stream][]eventstore.Record{}
	for _, e := range f.entries {
		got[e.Stream] = append(got[e.Stream], e.Record)
	}
	for stream, records := range want {
		require.Equal(f, briefs(records), briefs(got[stream]), "the log's entries for %q", stream)
	}
	require.Equal(f, len(want), len(got), "the number of streams in the log")
}

var printable = regexp.MustCompile(`^[ -~]+$`)

func newLogIsEmpty(r *logRig) {
	store := r.open()
	f := follow(r, store)
	require.Empty(r, f.at, "the head of an empty log")
	require.Zero(r, f.next(10), "the length of an empty log")

	tape{r, store, r.stream("a")}.add(records(1, "first"))
	f.catchUp(10)
	f.saw(map[eventstore.Stream][]eventstore.Record{r.stream("a"): records(1, "first")})
}

func logHoldsStoredRecords(r *logRig) {
	store, root := r.start()
	f := follow(r, store)
	want := fillAwkwardStreams(r, store)
	t, all := tape{r, store, r.stream("long")}, series("r", 1, 21)
	all[3].Body = noise(store.Limits().RecordBytes)
	t.add(all[:20])
	t.refuses(records(21, "new", "r-1"), "an append that holds a stored request id")
	t.refuses(records(22, "gap"), "an append that leaves a gap")
	r.stop(root)

	store = r.open()
	t.store, f.log, want[t.stream] = store, store, all
	t.add(all[20:])
	f.catchUp(7) // pages end inside appends
	f.saw(want)
	require.Zero(r, f.next(10), "the entries after the head")

	// An entry keeps its position, and each one is a place to resume from.
	for i := len(f.entries) - 22; i < len(f.entries)-1; i += 4 {
		again := follower{logRig: r, log: store, at: f.entries[i].Position}
		require.Equal(r, 1, again.next(1))
		require.Equal(r, f.entries[i+1].Position, again.at)
		require.Equal(r, f.entries[i+1].RequestID, again.entries[0].RequestID)
	}
}

func followerSkipsNothing(r *logRig) {
	stores := []eventstore.LogStore{r.open(), r.open(), r.open()}
	writers, appends := r.scaled(12, 4), r.scaled(30, 6)
	want := map[eventstore.Stream][]eventstore.Record{}
	for i := range writers {
		want[r.stream(i)] = series("r", 1, appends*(1+i%3))
	}

	f := follow(r, stores[0])
	var writing sync.WaitGroup
	var written atomic.Bool
	defer writing.Wait()
	writing.Go(func() {
		defer written.Store(true)
		together(writers, func(i int) {
			turn := i
			for some := range slices.Chunk(want[r.stream(i)], 1+i%3) {
				turn++ // a stream's order must hold across processes
				assert.NoError(r, tape{r, stores[turn%len(stores)], r.stream(i)}.try(some))
			}
		})
	})
	for !written.Load() {
		f.next(50)
	}
	f.catchUp(50)
	f.saw(want)
}

func headCoversAppends(r *logRig) {
	writer, reader := r.open(), r.open()
	f := follow(r, reader)
	for i := range r.scaled(20, 4) {
		tape{r, writer, r.stream(i)}.add(records(1, "a", fmt.Sprint(i)))
		f.catchUp(10)
		require.Equal(r, 2*(i+1), len(f.entries), "the number of entries up to the head")
	}
}
