package storetest

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
)

// timer returns one that is due some milliseconds after a fixed time.
func timer(id string, due int) eventstore.Timer {
	return eventstore.Timer{ID: id, Due: time.UnixMilli(1_800_000_000_000 + int64(due)), Body: fmt.Appendf(nil, "\x00\xff%s at %d", id, due)}
}

func setTimers(r *logRig, log eventstore.Log, name string, timers ...eventstore.Timer) {
	r.Helper()
	for _, t := range timers {
		require.NoError(r, log.SetTimer(r.Context(), name, t))
	}
}

func hasTimers(r *logRig, log eventstore.Log, name string, limit int, want ...eventstore.Timer) {
	r.Helper()
	lines := func(timers []eventstore.Timer) (lines []string) {
		for _, t := range timers {
			lines = append(lines, fmt.Sprintf("%q %d %s", t.ID, t.Due.UnixMilli(), brief(t.Body)))
		}
		return lines
	}
	got, err := log.Timers(r.Context(), name, limit)
	require.NoError(r, err)
	require.Equal(r, lines(want), lines(got), "the timers of %q", name)
}

func timersAreOrdered(r *logRig) {
	store, root := r.start()
	hasTimers(r, store, r.id, 10)
	want := []eventstore.Timer{{ID: "long ago", Due: time.UnixMilli(999)}}
	for i, id := range []string{"z", "a", "A", "a ", "$a.b", "{a}:*", `'"\/%`, strings.Repeat("x", 128)} {
		want = append(want, timer(id, i))
	}
	want = append(want, eventstore.Timer{ID: "far off", Due: time.Date(9000, 1, 1, 0, 0, 0, 0, time.FixedZone("", 3600)), Body: random(64 << 10)})
	for i := range want {
		setTimers(r, store, r.id, want[i*7%len(want)])
	}
	r.stop(root)

	store = r.open()
	hasTimers(r, store, r.id, 100, want...)
	hasTimers(r, store, r.id, 3, want[:3]...)
}

func timersAreReplaced(r *logRig) {
	store, other := r.open(), r.id+"2"
	setTimers(r, store, r.id, timer("a", 1), timer("b", 2), timer("a", 3))
	setTimers(r, store, other, timer("b", 4))
	hasTimers(r, store, r.id, 10, timer("b", 2), timer("a", 3))
	for _, id := range []string{"b", "b", "never set"} {
		require.NoError(r, store.DeleteTimer(r.Context(), r.id, id))
	}
	hasTimers(r, store, r.id, 10, timer("a", 3))
	hasTimers(r, store, other, 10, timer("b", 4))

	twin := timer("a", 3)
	twin.ID = "twin"
	setTimers(r, store, r.id, twin)
	both, err := store.Timers(r.Context(), r.id, 10)
	require.NoError(r, err)
	require.Len(r, both, 2, "timers that are due at the same time")
}
