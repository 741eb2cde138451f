package cwlogs_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/resources/cwlogs"
	"github.com/lull-go/lull/shutdown"
)

func TestWhatADataFlushLogsArrivesAndLaterLinesGoToTheFallback(t *testing.T) {
	bubble(t, buffering.Config{FailStop: true}, func(t *testing.T, r *rig) {
		resources.Add(r.Root, resources.Resource{
			Name:  "data",
			Flush: func(context.Context) error { time.Sleep(time.Second); r.log("flushed"); return nil },
			Close: func(context.Context) error { r.log("too late"); return nil },
		})
		r.start(nil)
		report, err := r.stop()
		require.NoError(t, err)
		require.Empty(t, report.Unfinished)
		require.Equal(t, []string{"flushed"}, r.messages())
		require.Contains(t, r.fallback.String(), "too late")
		r.told(buffering.Result{Outcome: buffering.Success, Sent: 1})
	})
}

func TestLinesArriveHoweverTheRuntimeEnds(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"force":             func(r *rig) { r.start(nil); _, _ = r.Force() },
		"stop before start": func(r *rig) { _, _ = r.stop() },
		"failed start": func(r *rig) {
			resources.Add(r.Root, resources.Resource{Name: "store", Open: func(context.Context) error { return errBroken }})
			require.ErrorIs(r.t, r.Start(context.Background()), errBroken)
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
				r.log("why")
				end(r)
				require.Equal(t, []string{"why"}, r.messages())
				require.Equal(t, []string{"observer", "client closed"}, r.journal)
			})
		})
	}
}

func TestALastFlushThatStallsOrFailsWarnsOrFailsTheStopAsAsked(t *testing.T) {
	for _, c := range []struct {
		fault fault
		want  buffering.Result
		takes time.Duration
	}{
		{stall, buffering.Result{Outcome: buffering.Timeout, Err: context.DeadlineExceeded}, 5 * time.Second},
		{func(context.Context, int) error { return errBroken }, buffering.Result{Outcome: buffering.Failure, Err: errBroken}, 0},
	} {
		for _, failStop := range []bool{false, true} {
			bubble(t, buffering.Config{FailStop: failStop, MaxPending: 4}, func(t *testing.T, r *rig) {
				r.start(c.fault)
				r.log(numbers(0, 7)...)
				report, err := r.stop()
				if !failStop {
					require.NoError(t, err)
					require.Equal(t, shutdown.Clean, report.Outcome)
				} else {
					require.ErrorIs(t, err, shutdown.ErrLost)
					require.ErrorIs(t, err, c.want.Err)
				}
				c.want.Pending, c.want.Dropped = 4, 3
				r.told(c.want)
				require.Equal(t, []string{"observer", "client closed"}, r.journal)
				require.InDelta(t, c.takes, report.Duration, float64(time.Millisecond))
				require.Contains(t, r.fallback.String(), `"msg":"telemetry was lost","resource":"cloudwatch logs shop:one","pending":4,"dropped":3`)
				require.Equal(t, []shutdown.Unfinished{{
					Part: shutdown.Resource, Name: "cloudwatch logs shop:one", Reason: string(c.want.Outcome) + ", with 4 pending and 3 dropped",
				}}, report.Unfinished)
			})
		}
	}
}

func TestAStalledServiceCannotMakeALateStopMissItsDeadline(t *testing.T) {
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		resources.Add(r.Root, resources.Resource{Name: "data", Flush: func(context.Context) error { time.Sleep(24 * time.Second); return nil }})
		r.start(stall)
		r.log("stuck")
		_, err := r.stop()
		require.NoError(t, err)
		r.told(buffering.Result{Outcome: buffering.Timeout, Err: context.DeadlineExceeded, Pending: 1})
	})
}

func TestARequestInFlightIsAwaitedIfSlowAndRepeatedIfStalled(t *testing.T) {
	for requests, first := range map[int]fault{
		1: func(ctx context.Context, _ int) error { time.Sleep(2 * time.Second); return ctx.Err() },
		2: stall,
	} {
		bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
			r.start(first)
			r.log("once")
			time.Sleep(5*time.Second + time.Millisecond)
			r.with(func() { r.fault = nil })
			_, _ = r.stop()
			r.told(buffering.Result{Outcome: buffering.Success, Sent: 1})
			require.Equal(t, requests, r.requests)
		})
	}
}

func TestAForceCutsTheLastFlushShortWithinItsOwnBound(t *testing.T) {
	for _, stopping := range []bool{false, true} {
		bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
			r.start(stall)
			r.log("stuck")
			if stopping {
				go func() { _, _ = r.stop() }()
				time.Sleep(time.Second)
			}
			began := time.Now()
			report, _ := r.Force()
			require.Less(t, time.Since(began), time.Second)
			require.Contains(t, report.String(), "cancelled, with 1 pending")
			require.Equal(t, 1, strings.Count(report.String(), "cloudwatch"), "nothing of it is abandoned")
			r.told(buffering.Result{Outcome: buffering.Cancelled, Err: shutdown.ErrForced, Pending: 1})
		})
	}
}

func TestACallerWhoCancelsCloseGetsTheCancellation(t *testing.T) {
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		r.start(stall)
		r.log("stuck")
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		require.ErrorIs(t, r.buffer.Close(ctx), context.Canceled)
		report, err := r.stop()
		require.NoError(t, err)
		require.Less(t, report.Duration, time.Second)
		r.told(buffering.Result{Outcome: buffering.Cancelled, Err: context.Canceled, Pending: 1})
	})
}

func TestClosingABufferThatWasNeverAttachedSaysSo(t *testing.T) {
	buffer := cwlogs.New(cwlogs.Config{Group: "shop", Stream: "one"})
	slog.New(buffer.Handler(nil)).Info("nowhere to go")
	require.ErrorContains(t, buffer.Close(t.Context()), "never attached")
}

func TestAnObserverThatBlocksOrPanicsDoesNotHoldTheStop(t *testing.T) {
	for _, observer := range []func(buffering.Result){
		func(buffering.Result) { time.Sleep(time.Minute) },
		func(buffering.Result) { panic("broken") },
	} {
		bubble(t, buffering.Config{Observer: observer}, func(t *testing.T, r *rig) {
			r.start(nil)
			report, err := r.stop()
			require.NoError(t, err)
			require.Less(t, report.Duration, 101*time.Millisecond)
			require.Equal(t, []string{"client closed"}, r.journal)
		})
	}
}
