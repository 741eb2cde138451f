package storetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
)

// lost reports whether err says for certain that an append was not stored.
func lost(err error) bool {
	return errors.Is(err, eventstore.ErrConflict) || errors.Is(err, resources.ErrNotWritten)
}

func conflictsFailAlone(r *storeRig) {
	store, n := r.open(), r.scaled(96, 16)
	at := func(i int) tape { return tape{r, store, r.stream(i)} }
	together(n, func(i int) { assert.NoError(r, at(i).try(records(1, "old"))) })

	// Appends made at once share batches. Every other one is stale, leaves a gap or repeats an id.
	good := records(2, "a", "b")
	bad := [][]eventstore.Record{records(1, "a", "b"), records(3, "a", "b"), records(2, "a", "old")}
	together(n, func(i int) {
		if i%2 == 0 {
			assert.NoError(r, at(i).try(good), "an append beside a conflict")
		} else {
			assert.ErrorIs(r, at(i).try(bad[i%3]), eventstore.ErrConflict)
		}
	})
	for i := 0; i < n; i += 2 {
		at(i).holds(records(1, "old", "a", "b"))
		at(i + 1).holds(records(1, "old"))
	}
}

func oneRacerWins(r *storeRig) {
	stores := []eventstore.Store{r.open(), r.open()}
	streams, tries := r.scaled(4, 2), r.scaled(25, 5)
	var mu sync.Mutex
	won := make([][]eventstore.Record, streams)
	together(4*streams, func(racer int) {
		key, seen := racer/4, 0
		t := tape{r, stores[racer%2], r.stream(key)}
		for try := range tries {
			mine := series(fmt.Sprint(racer, "/", try), seen+1, 1+(racer+try)%3)
			if err := t.try(mine); err == nil {
				mu.Lock()
				won[key] = append(won[key], mine...)
				mu.Unlock()
			} else if !lost(err) {
				r.Errorf("a racing append failed with %v", err)
			}
			news, err := t.store.Load(r.Context(), t.stream, int64(seen), 1000)
			assert.NoError(r, err)
			seen += len(news)
		}
	})
	for key, want := range won {
		require.NotEmpty(r, want, "no writer won")
		slices.SortFunc(want, func(a, b eventstore.Record) int { return cmp.Compare(a.Seq, b.Seq) })
		require.EqualValues(r, len(want), want[len(want)-1].Seq, "the confirmed records repeat or skip a number")
		for _, store := range stores {
			tape{r, store, r.stream(key)}.holds(want)
		}
	}
}

// oneRacerWinsARequest offers one id as record 1 and, again and again, as record 2. A store that
// looks for the id before it looks at the number can take both.
func oneRacerWinsARequest(r *storeRig) {
	one, other, n := r.open(), r.open(), r.scaled(32, 4)
	together(2*n, func(i int) {
		if i%2 == 0 {
			t := tape{r, one, r.stream(i / 2)}
			err := t.try(records(1, "same"))
			for try := 0; errors.Is(err, resources.ErrNotWritten) && try < 100; try++ {
				err = t.try(records(1, "same"))
			}
			assert.NoError(r, err)
			return
		}
		for range 4 {
			err := tape{r, other, r.stream(i / 2)}.try(records(2, "same"))
			assert.True(r, lost(err), "a second record with one request id got %v", err)
		}
	})
	for i := range n {
		tape{r, other, r.stream(i)}.holds(records(1, "same"))
	}
}

// interruptedAppendsExistOnce cuts appends off, at moments spread over the time that one takes, by
// their contexts and by a force. Each is then retried from another runtime.
func interruptedAppendsExistOnce(r *storeRig) {
	other, want := r.open(), records(1, "a", "b")
	began := time.Now()
	tape{r, other, r.stream("timing")}.add(want)
	takes := time.Since(began)

	rounds, n := r.scaled(5, 2), r.scaled(16, 4)
	for round := range rounds {
		store, root := r.start()
		first := make([]error, n)
		together(n+1, func(i int) {
			if i == n {
				if round > 0 {
					time.Sleep(2 * takes * time.Duration(round) / time.Duration(rounds))
					_, _ = root.Force() // its error says that it was forced
				}
				return
			}
			wait := 4 * takes * time.Duration(i) / time.Duration(n)
			if i == n-1 {
				wait = r.patience
			}
			ctx, cancel := context.WithTimeout(r.Context(), wait)
			defer cancel()
			first[i] = store.Append(ctx, eventstore.Append{Stream: r.stream(round*n + i), Records: want})
		})
		for i, err := range first {
			t := tape{r, other, r.stream(round*n + i)}
			switch {
			case err == nil:
				t.refuses(want, "the repeat of a confirmed append")
			case errors.Is(err, resources.ErrNotWritten):
				require.NoError(r, t.try(want), "the retry of an append that failed with %v", err)
			default:
				require.ErrorIs(r, err, resources.ErrOutcomeUnknown)
				r.await("a retried append to be stored", func() bool {
					err := t.try(want)
					require.True(r, err == nil || lost(err), "a retry failed with %v", err)
					return len(t.load(0, 10)) >= len(want)
				})
			}
			t.holds(want)
		}
	}
}
