package resources_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// beginFlush asks for a stop, and returns once it is waiting for the writers.
func (r *rig) beginFlush() <-chan error {
	stopped := async(func() error { _, err := r.stop(); return err })
	time.Sleep(time.Second)
	require.Equal(r.t, shutdown.Flushing, r.Phase())
	return stopped
}

func TestAStopWritesWhatWasAcceptedAndRefusesTheRestBeforeTheClientCloses(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		resources.Own(r.Root, "client", closer(func() { r.note("close client") }))
		g := r.gated(writerConfig{MaxPending: 2})
		sent, queued, waiting := g.write("sent"), g.write("queued"), g.write("waiting")
		stopped := r.beginFlush()
		requireFate(t, <-waiting, resources.ErrNotWritten, supervisor.ErrStopping)
		requireFate(t, <-g.write("late"), resources.ErrNotWritten, supervisor.ErrStopping)

		began := time.Now()
		g.answer(nil, nil)
		require.NoError(t, <-sent)
		require.NoError(t, <-queued)
		require.NoError(t, <-stopped)
		require.Zero(t, time.Since(began))
		require.Equal(t, []string{"sent", "queued", "close client"}, r.notes())
	})
}

func TestAForceTellsWhatWasSentFromWhatWasNotAndWaitsForNoWrite(t *testing.T) {
	for name, before := range map[string]func(*rig){"running": func(*rig) {}, "flushing": func(r *rig) { r.beginFlush() }} {
		t.Run(name, func(t *testing.T) {
			bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
				g := r.gated(writerConfig{MaxPending: 3})
				sent, queued, submitted := g.write("sent"), g.write("queued"), make(chan error, 2)
				require.NoError(t, g.Submit(t.Context(), "submitted", func(err error) { submitted <- err }))
				waiting := g.write("waiting")
				before(r)

				began := time.Now()
				report, _ := r.Force()
				require.Zero(t, time.Since(began))
				require.Len(t, submitted, 1)
				require.Contains(t, report.String(), `"orders": 3 items were not confirmed`)
				requireFate(t, <-sent, resources.ErrOutcomeUnknown, shutdown.ErrForced)
				requireFate(t, <-queued, resources.ErrNotWritten, shutdown.ErrForced)
				requireFate(t, <-submitted, resources.ErrNotWritten, shutdown.ErrForced)
				requireFate(t, <-waiting, resources.ErrNotWritten)

				g.answer(nil)
				require.Equal(t, []string{"sent"}, r.notes())
				require.Empty(t, submitted)
			})
		})
	}
}

func TestAForceCancelsAndNamesAWriteThatNobodyWaitsFor(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		batches := make(chan context.Context, 1)
		w := resources.NewWriter(r.Root, "orders", writerConfig{Write: func(ctx context.Context, _ []string, _ []error) error {
			batches <- ctx
			return r.hang(ctx)
		}})
		r.start()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		requireFate(t, w.Write(ctx, "item"), resources.ErrOutcomeUnknown, context.DeadlineExceeded)
		report, _ := r.Force()
		require.Equal(t, []string{"orders"}, named(report))
		require.ErrorIs(t, (<-batches).Err(), context.Canceled)
	})
}

func TestAFailureThatNobodyHearsOfFailsTheStopOnlyIfItComesDuringTheStop(t *testing.T) {
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		g := r.gated(writerConfig{})
		require.NoError(t, g.Submit(t.Context(), "item", nil))
		stopped := r.beginFlush()
		g.answer(errBroken)
		requireFate(t, <-stopped, resources.ErrOutcomeUnknown, shutdown.ErrLost, errBroken)
	})
	bubble(t, supervisor.Config{}, func(t *testing.T, r *rig) {
		w := resources.NewWriter(r.Root, "orders", writerConfig{Write: func(context.Context, []string, []error) error { return errBroken }})
		submit := func(ctx context.Context) error {
			defer time.Sleep(time.Second)
			return w.Submit(ctx, "item", nil)
		}
		r.Add(supervisor.Component{Name: "early", Prepare: submit, Start: submit})
		r.start()
		require.NoError(t, submit(t.Context()))
		synctest.Wait()
		_, err := r.stop()
		require.NoError(t, err)
	})
}
