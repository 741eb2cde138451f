package membus_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/intaketest"
	"github.com/lull-go/lull/intake/membus"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestConformance(t *testing.T) {
	intaketest.Run(t, intaketest.Harness{Keyless: true, Traffic: 300, Around: fakeclock.Test, NewTopic: func(testing.TB) intaketest.Topic {
		var bus *membus.Bus
		return intaketest.Topic{
			Attach: func(root *supervisor.Root, route intake.Route, cfg intake.Config) {
				bus = membus.New(root, "test", route, membus.Config{Capacity: cfg.MaxRecords, MaxBytes: cfg.MaxBytes})
			},
			Publish: func(ctx context.Context, messages []producer.Message) (err error) {
				for i := 0; i < len(messages) && err == nil; i++ {
					err = bus.Publish(ctx, messages[i])
				}
				return err
			},
		}
	}})
}

type rig struct {
	*membus.Bus
	root *supervisor.Root
}

func newRig(cfg membus.Config, handle func(context.Context, rig, int) error) (r rig) {
	r.root = supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})
	kind := actors.New(r.root, "test", func(string) actors.Func[int, struct{}] {
		return func(ctx context.Context, n int) (struct{}, error) { return struct{}{}, handle(ctx, r, n) }
	}, actors.Config{})
	r.Bus = membus.New(r.root, "test", intake.To(kind, intake.JSON[int]), cfg)
	return r
}

func start(t *testing.T, cfg membus.Config, handle func(context.Context, rig, int) error) rig {
	r := newRig(cfg, handle)
	require.NoError(t, r.root.Start(t.Context()))
	t.Cleanup(func() { _, _ = r.root.Force() })
	return r
}

func (r rig) send(ctx context.Context, n int) error {
	return r.Publish(ctx, producer.Message{Key: strconv.Itoa(n % 3), Value: []byte(strconv.Itoa(n))})
}

func stuck(ctx context.Context, _ rig, _ int) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestHandlersThatPublishToAFullBusFinishDuringAStop(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		var handled atomic.Int32
		r := start(t, membus.Config{Capacity: 1}, func(ctx context.Context, r rig, depth int) error {
			handled.Add(1)
			time.Sleep(200 * time.Millisecond)
			for i := 0; i < 2 && depth > 0; i++ {
				if err := r.send(ctx, depth-1); err != nil {
					return err
				}
			}
			return nil
		})
		require.NoError(t, r.send(t.Context(), 6))
		report, err := r.root.Stop(t.Context())
		require.NoError(t, err)
		require.True(t, report.LastCall, "the chain must outlast the last call")
		require.EqualValues(t, 127, handled.Load())
		require.ErrorIs(t, r.send(t.Context(), 0), supervisor.ErrStopping)
	})
}

func TestAHandlerIsRefusedPastTheReserve(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		results := make(chan error, 3)
		r := start(t, membus.Config{Capacity: 1, Reserve: 2}, func(ctx context.Context, r rig, n int) error {
			for i := 0; i < 3 && n == 0; i++ {
				results <- r.send(ctx, 3)
			}
			return nil
		})
		require.NoError(t, r.send(t.Context(), 0))
		require.NoError(t, <-results)
		require.NoError(t, <-results)
		require.ErrorIs(t, <-results, actors.ErrFull)
	})
}

func TestPublishersWaitUntilTheirContextEndsOrAForce(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := start(t, membus.Config{Capacity: 1}, stuck)
		require.NoError(t, r.send(t.Context(), 0))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, r.send(ctx, 1), context.DeadlineExceeded)

		var waiting sync.WaitGroup
		for range 3 {
			waiting.Go(func() { assert.ErrorIs(t, r.send(t.Context(), 1), supervisor.ErrStopping) })
		}
		synctest.Wait()
		report, err := r.root.Force()
		waiting.Wait()
		require.ErrorIs(t, err, shutdown.ErrLost)
		require.Equal(t, 1, report.Lost)
	})
}

func TestAFatalFailureHandlesEachAcceptedMessageOrReportsItLost(t *testing.T) {
	for _, handedOver := range []bool{true, false} {
		fakeclock.Test(t, func(t *testing.T) {
			const published = 100
			var handled atomic.Int32
			r := start(t, membus.Config{}, func(context.Context, rig, int) error {
				time.Sleep(time.Millisecond)
				handled.Add(1)
				return nil
			})
			for n := range published {
				require.NoError(t, r.send(t.Context(), n))
			}
			if handedOver {
				synctest.Wait()
			}
			r.root.Fail(assert.AnError)
			report, err := r.root.Stop(t.Context())
			require.ErrorIs(t, err, assert.AnError)
			require.Equal(t, published, int(handled.Load())+report.Lost)
			require.Equal(t, report.Lost > 0, errors.Is(err, shutdown.ErrLost))
			require.False(t, handedOver && report.Lost > 0, "what the actors had must be drained")
		})
	}
}

func TestAFailedStartReportsWhatWasNeverDelivered(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r, began := newRig(membus.Config{}, stuck), time.Now()
		r.root.Add(supervisor.Component{Name: "broken", Prepare: func(ctx context.Context) error {
			assert.NoError(t, r.send(ctx, 0))
			return context.Canceled
		}})
		report, err := r.root.Run(t.Context())
		require.ErrorIs(t, err, shutdown.ErrLost)
		require.Equal(t, 1, report.Lost)
		require.Less(t, time.Since(began), time.Second)
	})
}

func TestAMessageLargerThanTheBusIsRefused(t *testing.T) {
	r := start(t, membus.Config{MaxBytes: 100}, stuck)
	require.ErrorIs(t, r.Publish(t.Context(), producer.Message{Value: make([]byte, 101)}), resources.ErrTooLarge)
}

func TestMistakesComeBackFromStart(t *testing.T) {
	require.ErrorContains(t, newRig(membus.Config{Reserve: -1}, stuck).root.Start(t.Context()), "Config.Reserve")
}

func TestALongChainDoesNotKeepItsPast(t *testing.T) {
	const links, size = 100, 1 << 20
	live := make(chan uint64)
	r := start(t, membus.Config{}, func(ctx context.Context, r rig, n int) error {
		if n < links {
			return r.Publish(ctx, producer.Message{
				Key: "a", Value: []byte(strconv.Itoa(n + 1)), Headers: []actors.Header{{Name: "load", Value: make([]byte, size)}},
			})
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		live <- stats.HeapAlloc
		return nil
	})
	require.NoError(t, r.send(t.Context(), 0))
	require.Less(t, <-live, uint64(links*size*3/4))
}
