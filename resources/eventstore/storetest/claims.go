package storetest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
)

// No check needs a short term to last, so a slow machine cannot fail one.
const (
	shortTerm = 150 * time.Millisecond
	longTerm  = time.Hour
)

// runner is one owner of one subscription.
type runner struct {
	testing.TB
	log         eventstore.Log
	name, owner string
}

func (u runner) claim(term time.Duration) eventstore.Position {
	u.Helper()
	at, err := u.log.Claim(u.Context(), u.name, u.owner, term)
	require.NoError(u, err, "a claim of %q by %q", u.name, u.owner)
	return at
}

func (u runner) shutOut(term time.Duration) {
	u.Helper()
	_, err := u.log.Claim(u.Context(), u.name, u.owner, term)
	require.ErrorIs(u, err, eventstore.ErrClaimed, "a claim of %q by %q", u.name, u.owner)
}

// takes reports whether a claim was granted.
func (u runner) takes() bool {
	_, err := u.log.Claim(u.Context(), u.name, u.owner, longTerm)
	assert.True(u, err == nil || errors.Is(err, eventstore.ErrClaimed), "a claim failed with %v", err)
	return err == nil
}

func (u runner) save(at eventstore.Position) error {
	return u.log.SaveCheckpoint(u.Context(), u.name, u.owner, at)
}

func (u runner) standsAt(want eventstore.Position) {
	u.Helper()
	at, err := u.log.Checkpoint(u.Context(), u.name)
	require.NoError(u, err)
	require.Equal(u, want, at, "the checkpoint of %q", u.name)
}

// outlast returns once a short term has passed on the database's clock.
func outlast(r *logRig, log eventstore.Log) {
	r.Helper()
	name, began := r.id+rand.Text(), time.Now()
	runner{r, log, name, "old"}.claim(shortTerm)
	r.await("a claim to lapse", runner{r, log, name, "new"}.takes)
	require.Greater(r, time.Since(began), shortTerm*9/10, "a claim lapsed early")
}

// positions returns n real positions, in order.
func positions(r *logRig, store eventstore.LogStore, n int) (all []eventstore.Position) {
	f := follow(r, store)
	tape{r, store, r.stream("a")}.add(series("r", 1, n))
	f.catchUp(n)
	for _, e := range f.entries {
		all = append(all, e.Position)
	}
	require.Len(r, all, n)
	return all
}

func claimsExclude(r *logRig) {
	a, b := runner{r, r.open(), r.id, "a"}, runner{r, r.open(), r.id, "b"}
	require.Empty(r, a.claim(shortTerm))
	a.claim(longTerm)
	outlast(r, a.log)
	b.shutOut(longTerm)
	b.shutOut(0) // only the owner can let go
	b.shutOut(longTerm)
	a.claim(0)
	b.claim(longTerm)
	a.shutOut(longTerm)
}

func oneClaimWins(r *logRig) {
	stores := []eventstore.LogStore{r.open(), r.open()}
	for round := range r.scaled(10, 2) {
		name := fmt.Sprint(r.id, round)
		if round%2 == 1 { // a race for one that exists
			runner{r, stores[0], name, "gone"}.claim(0)
		}
		var winners atomic.Int32
		together(6, func(i int) {
			if (runner{r, stores[i%2], name, fmt.Sprint(i)}).takes() {
				winners.Add(1)
			}
		})
		require.EqualValues(r, 1, winners.Load(), "the number of runners with the claim")
	}
}

func checkpointsAreFenced(r *logRig) {
	store, root := r.start()
	at := positions(r, store, 3)
	a, b := runner{r, store, r.id, "a"}, runner{r, r.open(), r.id, "b"}
	require.ErrorIs(r, a.save(at[0]), eventstore.ErrClaimed, "a save with no claim")
	a.standsAt("")

	a.claim(shortTerm)
	require.NoError(r, a.save(at[0]))
	require.NoError(r, a.save(at[0]), "a save that changes nothing")
	require.ErrorIs(r, b.save(at[2]), eventstore.ErrClaimed, "a save by another owner")
	b.standsAt(at[0])
	outlast(r, store)
	require.NoError(r, a.save(at[1]), "a save after the term, before any other claim")

	require.Equal(r, at[1], b.claim(longTerm))
	require.ErrorIs(r, a.save(at[2]), eventstore.ErrClaimed, "a save by the former owner")
	r.stop(root)
	a.log = r.open()
	a.standsAt(at[1])
	a.shutOut(longTerm)
}

func rewindFences(r *logRig) {
	store := r.open()
	at := positions(r, store, 1)[0]
	require.NoError(r, store.Rewind(r.Context(), r.id), "a rewind of an unknown subscription")
	held, lapsing := runner{r, store, r.id, "a"}, runner{r, store, r.id + "2", "a"}
	for u, term := range map[runner]time.Duration{held: longTerm, lapsing: shortTerm} {
		u.claim(term)
		require.NoError(r, u.save(at))
	}

	require.NoError(r, store.Rewind(r.Context(), held.name))
	require.ErrorIs(r, held.save(at), eventstore.ErrClaimed, "a save after a rewind")
	held.standsAt("")
	held.shutOut(longTerm)
	runner{r, store, held.name, "b"}.shutOut(longTerm)
	lapsing.standsAt(at)

	require.NoError(r, store.Rewind(r.Context(), lapsing.name))
	r.await("a rewound claim to lapse", lapsing.takes)
	require.Empty(r, lapsing.claim(longTerm))
}

func subscriptionsKeepApart(r *logRig) {
	store, long := r.open(), strings.Repeat("é", 100)
	names := append(slices.Clone(awkwardText), long+strings.Repeat("a", 56-len(r.id)), long+strings.Repeat("a", 55-len(r.id))+"b")
	at := positions(r, store, len(names))
	for i, name := range names {
		u := runner{r, store, r.id + name, name}
		u.claim(longTerm)
		require.NoError(r, u.save(at[i]))
		setTimers(r, store, u.name, timer("t", i))
	}
	for i, name := range names {
		rival := runner{r, store, r.id + name, names[(i+1)%len(names)]}
		rival.shutOut(longTerm)
		rival.standsAt(at[i])
		hasTimers(r, store, rival.name, 10, timer("t", i))
	}
}
