package cwlogs_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/resources/cwlogs"
	"github.com/lull-go/lull/supervisor"
)

func TestLinesGoOutOnTheTimerAndAnIdleBufferMakesNoRequest(t *testing.T) {
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		r.log("before start")
		r.start(nil)
		r.Logger().WithGroup("order").With("id", 7).Info("after start")
		require.Empty(t, r.messages())
		time.Sleep(5 * time.Second)
		require.Equal(t, []string{"before start", "after start"}, r.messages())
		require.Contains(t, r.stored[1], `"order":{"id":7}`)
		time.Sleep(time.Hour)
		require.Equal(t, 1, r.requests)
		require.Empty(t, r.fallback.String())
	})
}

func TestAFullRequestDoesNotWaitForTheTimerAndKeepsToTheLimits(t *testing.T) {
	for name, lines := range map[string][]string{
		"count": numbers(0, 10_001),
		"bytes": slices.Repeat([]string{strings.Repeat("é", 200_000)}, 5),
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
				r.log(lines...)
				r.start(nil)
				require.True(t, slices.Equal(lines, r.messages()))
				require.Greater(t, r.requests, 1)
			})
		})
	}
}

func TestLinesMoreThanADayApartGoInSeparateRequests(t *testing.T) {
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		for _, line := range numbers(0, 3) {
			r.log(line)
			time.Sleep(13 * time.Hour)
		}
		r.start(nil)
		time.Sleep(5 * time.Second)
		require.Equal(t, numbers(0, 3), r.messages())
		require.Equal(t, 2, r.requests)
	})
}

func TestAHugeOrInvalidLineIsMadeToFit(t *testing.T) {
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		r.start(nil)
		r.log(strings.Repeat("é", 600_000), "x"+strings.Repeat("é", 600_000))
		r.Logger().Info("raw", "body", json.RawMessage("\"\xff\""))
		_, _ = r.stop()
		r.told(buffering.Result{Outcome: buffering.Success, Sent: 3})
		require.True(t, strings.HasSuffix(r.stored[0], "é [truncated]") && strings.HasSuffix(r.stored[1], "é [truncated]"))
	})
}

func TestAFailedFlushPutsBackOnlyWhatWasNotSent(t *testing.T) {
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		lines := []string{strings.Repeat("a", 600_000), strings.Repeat("b", 600_000), "c"}
		r.log(lines...)
		r.start(func(_ context.Context, request int) error { return map[int]error{2: errBroken}[request] })
		require.Len(t, r.messages(), 1)
		time.Sleep(5 * time.Second)
		require.True(t, slices.Equal(lines, r.messages()))
	})
}

func TestAnOutageKeepsTheNewestLinesWithFewRequestsAndWarnings(t *testing.T) {
	bubble(t, buffering.Config{MaxPending: 10}, func(t *testing.T, r *rig) {
		r.start(func(context.Context, int) error { return errBroken })
		for _, line := range numbers(0, 100) {
			r.log(line)
			time.Sleep(time.Second)
		}
		r.with(func() {
			require.LessOrEqual(t, r.requests, 21)
			require.Equal(t, 2, strings.Count(r.fallback.String(), "broken"))
			r.fault = nil
		})
		_, err := r.stop()
		require.NoError(t, err)
		require.Equal(t, numbers(90, 100), r.messages())
		r.told(buffering.Result{Outcome: buffering.Success, Sent: 10, Dropped: 90})
	})
}

func TestTheBufferIsBoundedInBytes(t *testing.T) {
	bubble(t, buffering.Config{MaxPendingBytes: 1 << 20}, func(_ *testing.T, r *rig) {
		r.log(slices.Repeat([]string{strings.Repeat("a", 300_000)}, 5)...)
		_, _ = r.stop()
		r.told(buffering.Result{Outcome: buffering.Success, Sent: 3, Dropped: 2})
	})
}

func TestAStalledRequestOrADeletedStreamDoesNotEndTheSending(t *testing.T) {
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		r.start(stall)
		r.log("kept")
		time.Sleep(6 * time.Second)
		r.with(func() { r.fault, r.exists = nil, false })
		time.Sleep(35 * time.Second)
		require.Equal(t, []string{"kept"}, r.messages())
	})
}

func TestWhatTheServiceRefusesIsCountedAndNotSentAgain(t *testing.T) {
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		r.rejected = &types.RejectedLogEventsInfo{TooOldLogEventEndIndex: new(int32(2)), TooNewLogEventStartIndex: new(int32(9))}
		r.start(func(_ context.Context, request int) error {
			return map[int]error{1: &types.InvalidParameterException{}}[request]
		})
		r.log("invalid")
		time.Sleep(6 * time.Second)
		r.log(numbers(0, 10)...)
		_, _ = r.stop()
		result, err := r.result()
		require.ErrorContains(t, err, "refused 3 lines")
		require.Equal(t, buffering.Result{Outcome: buffering.Failure, Sent: 7, Dropped: 4}, result)
	})
}

func TestEveryLineIsSentOnceInOrderOrCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room := rapid.IntRange(1, 20).Draw(t, "room")
		pauses := rapid.SliceOfN(rapid.IntRange(0, 4), 0, 40).Draw(t, "pauses")
		delays := rapid.SliceOfN(rapid.IntRange(-3, 8), 1, 5).Draw(t, "delays") // a negative one fails
		defer fakeclock.Serialize()()
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(t, buffering.Config{MaxPending: room})
			defer r.end()
			r.start(func(ctx context.Context, request int) error {
				delay := delays[request%len(delays)]
				if delay < 0 {
					return errBroken
				}
				select {
				case <-time.After(time.Duration(delay) * time.Second):
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
			for i, pause := range pauses {
				r.log(string(rune('0' + i)))
				time.Sleep(time.Duration(pause) * time.Second)
			}
			_, err := r.stop()
			require.NoError(t, err)
			got := r.messages()
			result, _ := r.result()
			require.Len(t, got, result.Sent)
			require.Equal(t, slices.Compact(slices.Sorted(slices.Values(got))), got)
			require.Equal(t, len(pauses), result.Sent+result.Pending+result.Dropped)
			require.LessOrEqual(t, result.Pending, room)
		})
	})
}

func TestMistakesComeBackFromStartByName(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})
		buffer := cwlogs.New(cwlogs.Config{Stream: "a:b", Buffer: buffering.Config{Interval: -1, MaxPendingBytes: 1}})
		buffer.Attach(root, nil)
		buffer.Attach(root, nil)
		err := root.Start(t.Context())
		require.ErrorIs(t, err, supervisor.ErrInvalid)
		for _, want := range []string{"Group is", "Stream is", "Buffer.Interval is", "Buffer.MaxPendingBytes is", "client is nil", "attached already"} {
			require.ErrorContains(t, err, want)
		}
	})
}

func TestStartUpFailsWithoutTheGroupButNotIfTheStreamExists(t *testing.T) {
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		r.createErr = &types.ResourceNotFoundException{}
		require.ErrorContains(t, r.Start(t.Context()), "the log group must exist")
	})
	bubble(t, buffering.Config{}, func(t *testing.T, r *rig) {
		r.exists = true
		require.NoError(t, r.Start(t.Context()))
	})
}
