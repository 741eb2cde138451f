package resources_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

type writerConfig = resources.WriterConfig[string]

// gated is a running writer whose batches go in the journal and wait for the test's answer, with
// no regard for their context. An item that begins with "bad" fails alone.
type gated struct {
	*resources.Writer[string]
	answers chan error
}

func (r *rig) gated(cfg writerConfig) gated {
	g := gated{answers: make(chan error)}
	cfg.Size = func(item string) int { return len(item) }
	cfg.Write = func(_ context.Context, batch []string, results []error) error {
		r.note(strings.Join(batch, " "))
		for i, item := range batch {
			if strings.HasPrefix(item, "bad") {
				results[i] = errors.New(item)
			}
		}
		select {
		case err := <-g.answers:
			return err
		case <-r.over:
			return nil
		}
	}
	g.Writer = resources.NewWriter(r.Root, "orders", cfg)
	r.start()
	return g
}

func (g gated) write(item string) <-chan error { return g.writeUntil(context.Background(), item) }

func (g gated) writeUntil(ctx context.Context, item string) <-chan error {
	return async(func() error { return g.Write(ctx, item) })
}

// answer ends batches, one for each result.
func (g gated) answer(results ...error) {
	for _, err := range results {
		g.answers <- err
		synctest.Wait()
	}
}

// requireFate checks that err has the one fate and not the other, and has each cause.
func requireFate(t *testing.T, err, fate error, causes ...error) {
	t.Helper()
	for _, want := range append(causes, fate) {
		require.ErrorIs(t, err, want)
	}
	require.NotEqual(t, errors.Is(err, resources.ErrNotWritten), errors.Is(err, resources.ErrOutcomeUnknown), "%v", err)
}

func TestSingleWritesInARowWaitForNoTimer(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		g := r.gated(writerConfig{})
		close(g.answers)
		began := time.Now()
		for range 100 {
			require.NoError(t, g.Write(t.Context(), "one"))
		}
		require.Zero(t, time.Since(began))
		require.Len(t, r.notes(), 100)
	})
}

func TestWhatArrivesDuringAWriteIsBatchedWithinTheBounds(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		g := r.gated(writerConfig{MaxItems: 3, MaxBytes: 6})
		for _, item := range strings.Fields("a b c d e fffff g hhhhhh") {
			g.write(item)
		}
		requireFate(t, <-g.write("seven.."), resources.ErrNotWritten, resources.ErrTooLarge)
		g.answer(nil, nil, nil, nil)
		require.Equal(t, []string{"a", "b c d", "e fffff", "g", "hhhhhh"}, r.notes())
	})
}

func TestAFullWriterMakesSendersWaitInOrderOrRefusesThem(t *testing.T) {
	for name, cfg := range map[string]writerConfig{"items": {MaxPending: 2}, "bytes": {MaxBytes: 4, MaxPendingBytes: 4}} {
		t.Run(name, func(t *testing.T) {
			bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
				g := r.gated(cfg)
				g.write("aa")
				require.NoError(t, g.TrySubmit("bb", nil))
				requireFate(t, g.TrySubmit("no", nil), resources.ErrNotWritten, resources.ErrFull)
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				requireFate(t, g.Submit(ctx, "no", nil), resources.ErrNotWritten, context.DeadlineExceeded)

				g.write("cc")
				g.write("dd")
				g.answer(nil, nil)
				require.Equal(t, []string{"aa", "bb cc", "dd"}, r.notes())
			})
		})
	}
}

func TestSmallItemsCannotKeepALargeOneOut(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		g := r.gated(writerConfig{MaxBytes: 5, MaxPendingBytes: 5})
		for _, item := range []string{"a", "large", "b"} {
			g.write(item)
		}
		g.answer(nil, nil)
		require.Equal(t, []string{"a", "large", "b"}, r.notes())
	})
}

func TestASenderWhoStopsWaitingForRoomLetsTheNextIn(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		g := r.gated(writerConfig{MaxBytes: 5, MaxPendingBytes: 5})
		ctx, cancel := context.WithCancel(t.Context())
		g.write("a")
		g.writeUntil(ctx, "large")
		small := async(func() error { return g.Submit(t.Context(), "b", nil) })
		cancel()
		require.NoError(t, <-small)
	})
}

func TestEachItemGetsItsOwnResultAndAFailedBatchStopsNothing(t *testing.T) {
	for cause, fate := range map[error]error{
		errBroken: resources.ErrOutcomeUnknown,
		fmt.Errorf("%w: %w", resources.ErrNotWritten, errBroken):                     resources.ErrNotWritten,
		errors.Join(resources.ErrNotWritten, resources.ErrOutcomeUnknown, errBroken): resources.ErrOutcomeUnknown,
	} {
		bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
			g := r.gated(writerConfig{MaxItems: 2})
			g.write("first")
			bad1, good1, good2, bad2 := g.write("bad1"), g.write("good1"), g.write("good2"), g.write("bad2")
			g.answer(nil, cause, nil)
			require.EqualError(t, <-bad1, "bad1")
			requireFate(t, <-good1, fate, errBroken)
			require.NoError(t, <-good2)
			require.EqualError(t, <-bad2, "bad2")
		})
	}
}

func TestAWriteThatPanicsOrTimesOutHasAnUnknownOutcome(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		w := resources.NewWriter(r.Root, "steps", resources.WriterConfig[step]{
			Write: func(ctx context.Context, batch []step, _ []error) error { return batch[0](ctx) },
		})
		r.start()
		err := w.Write(t.Context(), func(context.Context) error { panic("in a write") })
		requireFate(t, err, resources.ErrOutcomeUnknown)
		require.ErrorAs(t, err, new(*policy.PanicError))
		requireFate(t, w.Write(t.Context(), takes(time.Hour)), resources.ErrOutcomeUnknown, context.DeadlineExceeded)

		require.NoError(t, w.Submit(t.Context(), takes(0), func(error) { panic("in a callback") }))
		synctest.Wait()
		require.NoError(t, w.Write(t.Context(), takes(0)))
	})
}

func TestASenderWhoGivesUpLearnsWhetherTheItemWasSent(t *testing.T) {
	// An errgroup cancels with another write's failure as the cause.
	for _, cause := range []error{context.Canceled, resources.ErrNotWritten, resources.ErrOutcomeUnknown} {
		bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
			g := r.gated(writerConfig{MaxPending: 2})
			ctx, cancel := context.WithCancelCause(t.Context())
			sent, queued := g.writeUntil(ctx, "sent"), g.writeUntil(ctx, "queued")
			cancel(cause)
			requireFate(t, <-sent, resources.ErrOutcomeUnknown)
			requireFate(t, <-queued, resources.ErrNotWritten)
			requireFate(t, g.Write(ctx, "late"), resources.ErrNotWritten)

			g.answer(nil)
			g.write("next")
			require.NoError(t, g.TrySubmit("both places are free again", nil))
			require.Equal(t, []string{"sent", "next"}, r.notes())
		})
	}
}

func TestLanesWriteAtTheSameTimeAndKeepEachKeysOrder(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		const lanes, keys, rounds = 4, 200, 5
		g := r.gated(writerConfig{Lanes: lanes, MaxItems: 7, Key: func(item string) string { return item[:3] }})
		var want []string
		for i := range keys * rounds {
			want = append(want, fmt.Sprintf("%03d/%d", i/rounds, i%rounds))
			require.NoError(t, g.Submit(t.Context(), want[i], nil))
		}
		synctest.Wait()
		require.Len(t, r.notes(), lanes)

		close(g.answers)
		synctest.Wait()
		got := strings.Fields(strings.Join(r.notes(), " "))
		slices.SortStableFunc(got, func(a, b string) int { return strings.Compare(a[:3], b[:3]) })
		require.Equal(t, want, got)
	})
}

func TestMistakesInAWritersSettingsComeBackFromStartByName(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		w := resources.NewWriter(r.Root, "orders", writerConfig{Lanes: 2, MaxItems: -1, MaxBytes: 2, MaxPendingBytes: 1})
		requireFate(t, w.Write(t.Context(), "early"), resources.ErrNotWritten, supervisor.ErrNotStarted)
		err := r.Start(t.Context())
		require.ErrorIs(t, err, supervisor.ErrInvalid)
		for _, field := range []string{"Write", "Lanes", "MaxItems", "MaxBytes"} {
			require.ErrorContains(t, err, "orders: "+field+" is")
		}
	})
}

func TestAWarmWriteAllocatesNothingButItsBatchsDeadline(t *testing.T) {
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	w := resources.NewWriter(root, "orders", writerConfig{Write: func(context.Context, []string, []error) error { return nil }})
	ctx := t.Context()
	require.NoError(t, root.Start(ctx))
	deadline := testing.AllocsPerRun(2000, func() {
		_, cancel := context.WithTimeout(ctx, time.Minute)
		cancel()
	})
	require.LessOrEqual(t, testing.AllocsPerRun(2000, func() { _ = w.Write(ctx, "item") }), deadline)
	_, err := root.Stop(ctx)
	require.NoError(t, err)
}
