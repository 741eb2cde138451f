package storetest

import (
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
)

type storeRig = rig[eventstore.Store]

func appendsSurviveReopening(r *storeRig) {
	store, root := r.start()
	t, all := tape{r, store, r.stream("a")}, series("r", 1, 5)
	t.holds(nil)
	t.add(all[:1])
	t.add(all[1:4])
	t.holds(all[:4])
	r.stop(root)

	t.store = r.open()
	t.holds(all[:4])
	t.refuses(records(4, "other"), "a number stored before reopening")
	t.refuses(records(5, all[0].RequestID), "a request id stored before reopening")
	t.add(all[4:])
	t.holds(all)
}

func gapsAreRefused(r *storeRig) {
	t, all := tape{r, r.open(), r.stream("a")}, series("r", 1, 4)
	t.refuses(series("x", 2, 1), "a first record numbered 2")
	t.holds(nil)
	t.add(all[:3])
	for _, seq := range []int{1, 2, 3, 5, 100} {
		t.refuses(series("x", seq, 1), "a record that does not follow number 3")
		t.refuses(series("x", seq, 2), "records that do not follow number 3")
	}
	t.holds(all[:3])
	t.add(all[3:])
	t.holds(all)
}

func repeatsAreRefused(r *storeRig) {
	store, all := r.open(), records(1, "a", "b", "c")
	t := tape{r, store, r.stream("a")}
	t.add(all[:1])
	t.add(all[1:])
	for _, old := range all {
		t.refuses(records(4, old.RequestID), "a request id that the stream has")
	}
	t.refuses(all[1:], "the same append again")
	t.holds(all)

	// An id is unique in its stream, not in the store.
	tape{r, store, r.stream("b")}.add(all)
	tape{r, store, eventstore.Stream{Kind: r.id + "2", Key: "a"}}.add(all)
}

func recordsAreFound(r *storeRig) {
	store, all := r.open(), series("r", 1, r.scaled(300, 120))
	t := tape{r, store, r.stream("a")}
	t.finds(nil, "r-1")
	t.add(all)
	tape{r, store, r.stream("b")}.add(records(1, "elsewhere", "r-1"))

	t.finds(all[:1], "r-1")
	t.finds(nil, "elsewhere", "r-", "r-1000")
	t.finds([]eventstore.Record{all[1], all[99]}, "r-100", "missing", "r-2")
	t.finds(all[20:min(276, len(all))], requestIDs(series("r", 21, 256))...)
}

func appendsAreAtomic(r *storeRig) {
	t := tape{r, r.open(), r.stream("a")}
	t.add(records(1, "old"))
	for _, ids := range [][]string{{"old", "x", "y"}, {"x", "old", "y"}, {"x", "y", "old"}} {
		t.refuses(records(2, ids...), "an append that holds a stored request id")
		t.holds(records(1, "old"))
		t.finds(nil, "x", "y")
	}
	t.refuses(records(1, "x", "y"), "an append that overlaps the stream")
	t.add(records(2, "y", "x")) // the refused appends have used up no number and no id
	t.holds(records(1, "old", "y", "x"))
}

func longStreamsPage(r *storeRig) {
	t, all := tape{r, r.open(), r.stream("a")}, series("r", 1, r.scaled(2100, 130))
	t.add(all)
	t.holds(all)
	size := r.scaled(97, 37)
	for after := 0; after < len(all); after += size {
		require.Equal(r, briefs(all[after:min(after+size, len(all))]), briefs(t.load(after, size)), "the page after %d", after)
	}
	for _, after := range []int{0, 8, 9, 10, 99, len(all) - 1} {
		require.Equal(r, briefs(all[after:after+1]), briefs(t.load(after, 1)), "the record after %d", after)
	}
	require.Empty(r, t.load(len(all), 10))
	require.Empty(r, t.load(len(all)+5, 10))
}

func limitsHold(r *storeRig) {
	store := r.open()
	limits := store.Limits()

	many := tape{r, store, r.stream("many")}
	require.ErrorIs(r, many.try(series("r", 1, limits.AppendRecords+1)), resources.ErrNotWritten)
	require.NoError(r, many.try(series("r", 1, limits.AppendRecords)), "an append of Limits.AppendRecords records")
	many.holds(series("r", 1, limits.AppendRecords))

	// The longest names leave the least room for a body.
	large := tape{r, store, eventstore.Stream{Kind: longest(r.id, eventstore.MaxKindLength), Key: longest("", eventstore.MaxKeyLength)}}
	var all []eventstore.Record
	for i := range 3 {
		all = append(all, records(i+1, longest(string(rune('a'+i)), eventstore.MaxRequestIDLength))...)
		all[i].Body = noise(limits.RecordBytes)
	}
	over := slices.Clone(all[:1])
	over[0].Body = noise(limits.RecordBytes + 1)
	require.ErrorIs(r, large.try(over), resources.ErrTooLarge)
	large.add(all)
	large.holds(all) // more than a database may give in one reply
	large.finds(all, requestIDs(all)...)

	full := tape{r, store, r.stream("full")}
	all = series("r", 1, limits.AppendRecords)
	for i := range all {
		all[i].Body = nil
		all[i].Body = noise(min(limits.RecordBytes, limits.BatchBytes/len(all)-full.stream.Size(all[i])))
	}
	require.NoError(r, full.try(all), "an append of Limits.BatchBytes bytes")
	full.holds(all)
}
