package resources_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

// item is one write of a random run. Its sender is its key.
type item struct {
	sender, number, size int
	submit, poison       bool
	patience, cost       time.Duration

	// Guarded by the run's lock.
	writes  int
	results []error
}

func millis(t *rapid.T, label string, most int) time.Duration {
	return time.Duration(rapid.IntRange(0, most).Draw(t, label)) * time.Millisecond
}

func drawItems(t *rapid.T) [][]*item {
	senders := make([][]*item, rapid.IntRange(1, 6).Draw(t, "senders"))
	for s := range senders {
		for n := range rapid.IntRange(1, 12).Draw(t, "items") {
			senders[s] = append(senders[s], &item{
				sender: s, number: n + 1, size: rapid.IntRange(0, 9).Draw(t, "size"),
				submit: rapid.Bool().Draw(t, "submit"), poison: rapid.IntRange(0, 9).Draw(t, "poison") == 9,
				patience: 8*time.Millisecond - millis(t, "haste", 7), cost: millis(t, "cost", 3),
			})
		}
	}
	return senders
}

// Senders, deadlines, the stop and the force meet at the same instants of a virtual clock.
func TestEveryItemGetsOneTrueResultWhateverRacesTheClose(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg := resources.WriterConfig[*item]{
			Lanes: rapid.IntRange(1, 3).Draw(t, "lanes"), MaxItems: rapid.IntRange(1, 4).Draw(t, "batch"),
			MaxPending: rapid.IntRange(1, 8).Draw(t, "pending"), MaxBytes: 8, MaxPendingBytes: rapid.IntRange(8, 30).Draw(t, "bytes"),
			Size: func(it *item) int { return it.size }, Key: func(it *item) string { return strconv.Itoa(it.sender) },
		}
		senders, stopAt, forceAt := drawItems(t), millis(t, "stop", 20), millis(t, "force", 60)
		defer fakeclock.Serialize()()
		rapid.SyncTest(t, func(t *rapid.T) {
			var mu sync.Mutex
			latest := map[int]int{}
			cfg.Write = func(_ context.Context, batch []*item, _ []error) (err error) {
				time.Sleep(batch[0].cost)
				mu.Lock()
				defer mu.Unlock()
				bytes := 0
				for _, it := range batch {
					assert.Greater(t, it.number, latest[it.sender], "a key's order")
					latest[it.sender], bytes = it.number, bytes+it.size
					if it.writes++; it.poison {
						err = errBroken
					}
				}
				assert.LessOrEqual(t, len(batch), cfg.MaxItems)
				assert.LessOrEqual(t, bytes, cfg.MaxBytes)
				return err
			}
			root := supervisor.New(supervisor.Config{QuietPeriod: time.Millisecond, Logger: slog.New(slog.DiscardHandler)})
			w := resources.NewWriter(root, "items", cfg)
			require.NoError(t, root.Start(context.Background()))

			var all sync.WaitGroup
			all.Go(func() { time.Sleep(stopAt); _, _ = root.Stop(context.Background()) })
			all.Go(func() { time.Sleep(forceAt); _, _ = root.Force() })
			for _, items := range senders {
				all.Go(func() {
					for _, it := range items {
						it.send(w, &mu)
					}
				})
			}
			all.Wait()
			time.Sleep(time.Minute)

			mu.Lock()
			defer mu.Unlock()
			for _, items := range senders {
				for _, it := range items {
					it.check(t)
				}
			}
		})
	})
}

func (it *item) send(w *resources.Writer[*item], mu *sync.Mutex) {
	done := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		it.results = append(it.results, err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), it.patience)
	defer cancel()
	if !it.submit {
		done(w.Write(ctx, it))
	} else if err := w.Submit(ctx, it, done); err != nil {
		done(err)
	}
}

func (it *item) check(t *rapid.T) {
	require.Len(t, it.results, 1)
	if err := it.results[0]; errors.Is(err, resources.ErrNotWritten) {
		require.Zero(t, it.writes)
	} else {
		require.Equal(t, 1, it.writes)
		require.True(t, err == nil && !it.poison || errors.Is(err, resources.ErrOutcomeUnknown), "%v", err)
	}
}
