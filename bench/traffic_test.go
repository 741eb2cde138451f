package bench_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/internal/traffic"
)

// A paced sender yields until its time comes, which a virtual clock never lets it see. So these
// tests run on the real clock, and assert only what a slow machine cannot change.

func TestLatencyRunsFromTheScheduledArrivalAndALateGeneratorSaysSo(t *testing.T) {
	// Each send blocks for 2 ms, so the last of 50, due within 5 ms, is handled after 100 ms.
	load := bench.Load{Keys: 1, Senders: 1, Messages: 50, Rate: 10_000, Cost: traffic.Fixed(2 * time.Millisecond)}
	row := runOnce(t, load, inline(faithful)).Rows[0]
	require.Greater(t, row.Median(bench.Slowest), float64(90*time.Millisecond))
	require.Contains(t, row.Warning(), "the generator fell behind")
}

func TestNoMessageIsSentBeforeItsTime(t *testing.T) {
	row := runOnce(t, bench.Load{Keys: 4, Messages: 101, Rate: 2000}, inline(faithful)).Rows[0]
	require.LessOrEqual(t, row.Median(bench.OpsPerSec), 2020.0)
}

func TestAnSLOThatNoRateMeetsIsReported(t *testing.T) {
	load := bench.Load{Keys: 1, Senders: 1, Messages: 1, Cost: traffic.Fixed(time.Millisecond), SLO: time.Microsecond}
	row := runOnce(t, load, inline(faithful)).Rows[0]
	require.Zero(t, row.Median(bench.OpsPerSec))
	require.Contains(t, row.Warning(), "no rate down to")
}

func TestAnSLOThatEveryRateMeetsGivesNearlyTheClosedLoopsRate(t *testing.T) {
	load := bench.Load{Keys: 1, Senders: 1, Messages: 1, Cost: traffic.Fixed(time.Millisecond), SLO: time.Second}
	require.InDelta(t, 985, virtually(t, load, inline(faithful)).Rows[0].Median(bench.OpsPerSec), 15)
}

func TestLatencyLeavesOutSlowKeys(t *testing.T) {
	row := virtually(t, bench.Load{Keys: 4, SlowKeys: 1, Senders: 1, Messages: 100, Cost: traffic.Fixed(time.Millisecond)}, inline(faithful)).Rows[0]
	require.Less(t, row.Median(bench.OpsPerSec), 500.0)
	require.InEpsilon(t, time.Millisecond, row.Median(bench.Slowest), 0.01)
}

func TestAColdRunSendsEachKeyOnceAtItsLength(t *testing.T) {
	seen := map[string]int{}
	virtually(t, bench.Load{Keys: 1001, KeyLength: 200, Senders: 3, Cold: true}, inline(func(_ int, key string, m bench.Message, handle func(bench.Message)) {
		seen[key]++
		handle(m)
	}))
	require.Len(t, seen, 1001)
	for key, times := range seen {
		require.Len(t, key, 200)
		require.Equal(t, 1, times)
	}
}

func TestTheHarnessAddsNoAllocationsOfItsOwn(t *testing.T) {
	for _, payload := range []int{0, 100} {
		row := runOnce(t, bench.Load{Keys: 10, Senders: 1, Messages: 20_000, Payload: payload, Duration: time.Millisecond}, inline(faithful)).Rows[0]
		require.Less(t, row.Median(bench.AllocsPerOp), 0.01)
	}
}

func TestBytesPerKeyIsWhatTheEngineKeeps(t *testing.T) {
	var kept [][]byte
	row := runOnce(t, bench.Load{Keys: 1000, Cold: true}, inline(func(_ int, _ string, m bench.Message, handle func(bench.Message)) {
		kept = append(kept, make([]byte, 4096))
		handle(m)
	})).Rows[0]
	require.InEpsilon(t, 4096, row.Median(bench.BytesPerKey), 0.1)
	require.Len(t, kept, 1000)
}

func writeTrace(t *testing.T, text string) bench.Trace {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return bench.Trace{Path: path}
}

func TestATraceIsReplayedInOrderWithItsServiceTimesAndLeavesNoFile(t *testing.T) {
	trace, spools := writeTrace(t, "key,service_ms\na,100\nb,300\na,100\nc,900\n"), t.TempDir()
	t.Setenv("TMPDIR", spools)
	var keys []string
	result := virtually(t, bench.Load{Trace: trace, Messages: 3}, inline(func(_ int, key string, m bench.Message, handle func(bench.Message)) {
		keys = append(keys, key)
		handle(m)
	}))
	require.Equal(t, []string{"a", "b", "a"}, keys)
	require.InDelta(t, 6, result.Rows[0].Median(bench.OpsPerSec), 0.001)
	require.InDelta(t, 10, result.Ceiling, 0.001)
	left, err := os.ReadDir(spools)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestSpeedScalesATracesTimes(t *testing.T) {
	row := runOnce(t, bench.Load{Trace: writeTrace(t, "key,time_s\na,0\nb,1\na,5000\n"), Speed: 100_000}, inline(faithful)).Rows[0]
	require.LessOrEqual(t, row.Median(bench.OpsPerSec), 3/0.05)
}

func TestAMistakenLoadIsRefusedByName(t *testing.T) {
	for want, load := range map[string]bench.Load{
		"keys is -1":                   {Keys: -1},
		"senders is 5000: the most":    {Senders: 5000},
		"too short to number":          {Keys: 1000, KeyLength: 2},
		"leave out rate":               {Ask: true, Rate: 5},
		"leave out hops":               {Ask: true, Hops: 1},
		"hops is 65":                   {Hops: 65},
		"too short to number 20 keys":  {Keys: 10, KeyLength: 1, Hops: 1},
		"it is a share":                {Failing: 5},
		"give failing":                 {Backoff: time.Second},
		"speed scales a trace":         {Speed: 2},
		"a trace brings its own keys":  {Trace: bench.Trace{Path: "x"}, Keys: 5},
		"and it has none":              {Trace: writeTrace(t, "key\na\n"), Speed: 2},
		"the trace lasts 2h0m0s":       {Trace: writeTrace(t, "key,time_s\na,0\na,7200\n")},
		`line 3: "service_s" is "n/a"`: {Trace: writeTrace(t, "key,service_s\na,0\na,n/a\n")},
	} {
		_, err := bench.Run(t.Context(), bench.Options{}, bench.Dispatch{Load: load}.On(inline(faithful)))
		require.ErrorContains(t, err, want)
	}
}
