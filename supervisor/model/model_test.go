package model_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/model"
)

func parse(t *testing.T, text string, set ...string) model.Model {
	t.Helper()
	m, err := model.Parse([]byte(text), model.Options{Set: set})
	require.NoError(t, err)
	return m
}

func simulate(t *testing.T, text string, set ...string) model.Result {
	t.Helper()
	r, err := parse(t, text, set...).Simulate(t.Context(), model.Run{Seed: 1})
	require.NoError(t, err)
	return r
}

// steady is ten messages a second for one key, each taking 10 ms.
const steady = "load: {rate: 10, keys: 1, service: 10ms}\n"

func scenario(faults string) string { return "scenarios: {s: {faults: [" + faults + "]}}\n" }

func TestBacklogAndRecoveryFollowFromTheRates(t *testing.T) {
	for _, demand := range []string{"16384", "3"} {
		r := simulate(t, steady+scenario("{type: hanging, at: 1s, for: 8950ms}"), "load.max_records="+demand)
		assert.Equal(t, 90, r.PeakBacklog, "what waits at the broker counts")
		assert.InDelta(t, time.Second, r.Recovery, float64(20*time.Millisecond), "90 messages, at 100 out and 10 in a second")
		assert.Equal(t, 700, r.Handled)
		handled := 0
		for _, sample := range r.Timeline.Samples {
			handled += sample.Handled
		}
		assert.Equal(t, r.Handled, handled)
	}
}

func TestAnAttemptThatIsCutOffIsRepeatedOrLost(t *testing.T) {
	timedOut := simulate(t, steady+"kind: {handler_timeout: 1s}\n"+scenario("{type: hanging, at: 1s, for: 1050ms}"))
	assert.Equal(t, 1, timedOut.Repeated)

	stuck := steady + scenario("{type: hanging, at: 1s}, {type: sigterm, at: 1250ms}")
	forced := simulate(t, stuck)
	assert.Equal(t, shutdown.TimedOut, forced.Outcome)
	assert.Equal(t, []int{1, 3, 0}, []int{forced.Repeated, forced.HandedBack, forced.Lost})

	killed := simulate(t, stuck, "stop.grace=10s", "load.source=http")
	assert.Equal(t, 10*time.Second, killed.StopTime)
	assert.Equal(t, []string{
		"outcome is killed, expected clean or running: the grace period ended while settling", "lost is 3, expected at most 0",
	}, killed.Failures)
}

func TestSkippingAHealthyMessageLosesIt(t *testing.T) {
	r := simulate(t, steady+"policies: {p: {rules: [{when: any, then: skip}]}}\n"+scenario("{type: poison, at: 1s}, {type: down, at: 2s, for: 1s}"))
	assert.Equal(t, []int{11, 10}, []int{r.Skipped, r.Lost})
}

func TestAStrategyDecidesWhoIsDown(t *testing.T) {
	text := steady + "tree: {g: {children: {a: , b: , c: }}}\n" + scenario("{type: crash, at: 1s, child: g/b}")
	for strategy, workers := range map[string]int{"one-for-one": 1, "rest-for-one": 2, "one-for-all": 3} {
		r := simulate(t, text, "tree.g.strategy="+strategy)
		assert.Equal(t, workers, r.Restarts)
		assert.InDelta(t, 90*time.Millisecond, r.Recovery, float64(10*time.Millisecond))
		assert.Equal(t, r.Recovery*time.Duration(workers), r.Downtime)
	}
}

func TestTheSmallestStopSettingsPassAndSmallerOnesDoNot(t *testing.T) {
	text := "load: {rate: 1, service: 10ms, follow_up: {after: 245ms}}\n" + scenario("{type: slow-flush, delay: 2s}, {type: sigterm, at: 5005ms}")
	report, err := parse(t, text).Check(t.Context(), 2)
	require.NoError(t, err)
	assert.False(t, report.Passed)
	assert.Equal(t, []model.Smallest{{Policy: "default", Found: true, Timeout: 2600 * time.Millisecond, QuietPeriod: 250 * time.Millisecond}}, report.Smallest)
	assert.Empty(t, simulate(t, text, "stop.timeout=2.6s", "stop.quiet_period=250ms").Failures)
	assert.NotEmpty(t, simulate(t, text, "stop.timeout=2.5s", "stop.quiet_period=250ms").Failures)
	assert.NotEmpty(t, simulate(t, text, "stop.timeout=2.6s", "stop.quiet_period=240ms").Failures)

	report, err = parse(t, text, "stop.grace=1s").Check(t.Context(), 1)
	require.NoError(t, err)
	assert.False(t, report.Smallest[0].Found)
}

func TestARowHasTheWorstOfEverySeedAndNamesOneThatFails(t *testing.T) {
	m := parse(t, "load: {rate: 10}\nexpect: {failing_calls: 90}\n"+scenario("{type: flaky, for: 5s, share: 0.5}"))
	var most int
	var failed []uint64
	for seed := range uint64(20) {
		r, err := m.Simulate(t.Context(), model.Run{Seed: seed + 1})
		require.NoError(t, err)
		if most = max(most, r.FailingCalls); len(r.Failures) > 0 {
			failed = append(failed, r.Seed)
		}
	}
	report, err := m.Check(t.Context(), 20)
	require.NoError(t, err)
	row := report.Rows[0]
	require.NotEmpty(t, failed)
	assert.Less(t, len(failed), 20)
	assert.Equal(t, []int{most, len(failed), int(failed[0])}, []int{row.FailingCalls, row.FailedSeeds, int(row.Seed)})
}

func TestATraceGivesTheKeysTimesAndServiceTimes(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	write("t.csv", "who,time_ms,service_ms\nann,0,3000\nbob,2000,10\nann,2000,10\nbob,4000,10\ncy,600000,10\n")
	path := write("m.yaml", "load: {trace: t.csv, columns: key=who, speed: 2, max_records: 1}\n"+scenario("{type: poison, key: bob, error: malformed}"))
	m, err := model.ReadFile(path, model.Options{})
	require.NoError(t, err)
	var events []model.Event
	r, err := m.Simulate(t.Context(), model.Run{Explain: func(e model.Event) { events = append(events, e) }})
	require.NoError(t, err)
	assert.Equal(t, []int{4, 1, 4}, []int{r.Handled, r.DeadLettered, r.PeakBacklog})
	assert.Equal(t, []model.Event{{At: 3010 * time.Millisecond, Who: "key bob", What: "malformed message (uses no attempt): dead-letter"}}, events)

	m.Scenarios[0].Faults[0].Key = "bobb"
	_, err = m.Simulate(t.Context(), model.Run{})
	assert.ErrorContains(t, err, "no message arrives for the poison")
	write("t.csv", "who\nann\n")
	_, err = m.Simulate(t.Context(), model.Run{})
	assert.ErrorContains(t, err, "has no times: give the load a rate")
}

func TestMemoryDoesNotGrowWithTheDuration(t *testing.T) {
	for name, faults := range map[string]string{"calm": "", "with a backlog that never ends": "{type: hanging, at: 1s}"} {
		allocated := func(duration string) uint64 {
			m := parse(t, "load: {rate: 200, keys: 20, service: exp:5ms, max_records: 100}\n"+scenario(faults), "duration="+duration)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := m.Simulate(t.Context(), model.Run{})
			runtime.ReadMemStats(&after)
			require.NoError(t, err)
			return after.TotalAlloc - before.TotalAlloc
		}
		assert.Less(t, allocated("10m"), allocated("10s")+32<<10, name)
	}
}

func TestTooMuchWorkIsRefusedBeforeItBegins(t *testing.T) {
	_, err := parse(t, "duration: 100h\nload: {rate: 2000}").Simulate(t.Context(), model.Run{})
	assert.ErrorContains(t, err, "720 million messages to simulate, and the limit is 200 million")
	_, err = parse(t, "duration: 1h\nload: {rate: 2000}").Check(t.Context(), 100)
	assert.ErrorContains(t, err, "the limit is 200 million")
	_, err = parse(t, steady).Check(t.Context(), 1001)
	assert.ErrorContains(t, err, "give from 1 to 1000")
}

func TestARunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := parse(t, "duration: 24h\nload: {rate: 2000}").Check(ctx, 1)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAReportsErrorNamesWhatOnlyRequiredPoliciesMissed(t *testing.T) {
	m := parse(t, steady+scenario("{type: poison, at: 1s}")+
		"policies: {patient: {rules: [{when: any, then: park}]}, hasty: {}}\nexpect: {dead_lettered: 0}\n")
	report, err := m.Check(t.Context(), 2)
	require.NoError(t, err)
	require.EqualError(t, report.Err(), `policy "hasty" in scenario "s", seed 1: dead_lettered is 1, expected at most 0`)

	m.Require = []string{"patient"}
	report, err = m.Check(t.Context(), 2)
	require.NoError(t, err)
	require.NoError(t, report.Err())
}
