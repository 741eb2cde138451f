package model_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/supervisor/model"
)

var mistakes = map[string]string{
	"":                                      "the file is empty",
	"- a":                                   `line 1: expected lines of "name: value", found a list`,
	"load:\n\trate: 1":                      "line 2: found character that cannot start any token",
	"load:\n  rate: 1\n  rat: 2":            `line 3: load: unknown field "rat": expected one of source, rate, keys`,
	"load:\n  rate: 1\n  rate: 2":           "line 3: load.rate: it is given twice",
	"load:\n  rate: 2,000":                  `line 2: load.rate: expected a number, found "2,000"`,
	"load:\n  rate: NaN":                    "line 2: load.rate: expected a number",
	"load:\n  rate:":                        "line 2: load.rate: expected a single value, found nothing",
	"\nload:\n  keys: 5":                    "line 2: load.rate is missing",
	"load:\n  rate: 1\n  skew: zip":         `line 3: load.skew: "zip" is no skew`,
	"load:\n  rate: 1\n  keys: 99999999":    "line 3: load.keys is 99999999: it must be from 0 to 1000000",
	steady + "---\n" + steady:               "line 2: a second document begins",
	steady + "duration: 40":                 `line 2: duration: expected a time with its unit, such as 250ms or 40s, found "40"`,
	steady + "require: [x]":                 `line 2: require.0 is "x": expected one of default`,
	steady + "errors: [panic]":              `line 2: errors.0 is "panic", which is built in`,
	steady + "expect: {lost: -1}":           "line 2: expect.lost is -1: it must not be negative",
	steady + "stop:\n  timeout: 50ms":       "line 2: stop.quiet_period is 100ms: with the listener delay",
	steady + "tree: {w: }":                  "line 2: tree.w has no children",
	steady + "tree: &t {g: {children: *t}}": "32 levels",

	steady + "policies:\n  p:\n    attempts: 0":                         "line 4: policies.p.attempts: expected more than 0",
	steady + "policies:\n  p:\n    backoff: {min: 2s, max: 1s}":         "line 4: policies.p.backoff.min is 2s: it must not exceed",
	steady + "policies:\n  p:\n    rules: [{then: skip}]":               `line 4: policies.p.rules.0: the field "when" is missing`,
	steady + "policies:\n  p:\n    rules: [{when: any, then: drop}]":    "line 4: policies.p.rules.0.then: expected one of retry, restart",
	steady + "policies:\n  p:\n    rules: [{when: panick, then: skip}]": `found "panick": list your own names under "errors"`,
	steady + scenario("{type: dwon}"):                                   `line 2: scenarios.s.faults.0.type is "dwon": expected one of down, hanging`,
	steady + scenario("{type: slow}"):                                   "line 2: scenarios.s.faults.0.delay is missing",
	steady + scenario("{type: down, share: 0.5}"):                       "share does not apply to down: it is for flaky",
	steady + scenario("{type: poison, key: 7}"):                         `key is "7": the keys are 0 to 0`,
	steady + scenario("{type: crash, child: x}"):                        `child is "x": the tree's workers are none`,
	steady + "duration: 1s\n" + scenario("{type: sigterm, at: 2s}"):     "line 3: scenarios.s.faults.0.at is 2s, but the run ends at 1s",
}

func TestAMistakeGivesItsLineAndWhatWasExpected(t *testing.T) {
	for text, want := range mistakes {
		_, err := model.Parse([]byte(text), model.Options{})
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAFileCannotGrowWithoutBound(t *testing.T) {
	_, err := model.Parse([]byte(steady+strings.Repeat("# padding\n", 30_000)), model.Options{})
	assert.ErrorContains(t, err, "larger than 256 KiB")

	bomb := steady + "tree:\n  a: &a {children: {x: , y: }}\n"
	for level := 'b'; level < 'o'; level++ {
		bomb += strings.NewReplacer("NEW", string(level), "OLD", string(level-1)).Replace("  NEW: &NEW {children: {x: *OLD, y: *OLD, z: *OLD}}\n")
	}
	_, err = model.Parse([]byte(bomb), model.Options{})
	assert.ErrorContains(t, err, "more than 20000 values")
}

func TestSetChangesOneValueAndRefusesAPathThatIsNotThere(t *testing.T) {
	text := steady + "policies: {a: &same {attempts: 2}, b: *same, c: }\n" + scenario("{type: down}")
	m := parse(t, text, "policies.b.attempts=3", "policies.c.backoff.min=1s", "scenarios.s.faults.0.for=5s")
	assert.Equal(t, []int{2, 3}, []int{m.Policies[0].Attempts, m.Policies[1].Attempts})
	assert.Equal(t, time.Second, m.Policies[2].Backoff.Min)
	assert.Equal(t, 5*time.Second, m.Scenarios[0].Faults[0].For)
	for set, want := range map[string]string{
		"policies.d.attempts=1":       `policies: the file has none named "d"`,
		"load.rat=1":                  `load: unknown field "rat"`,
		"load.rate.x=1":               "is a plain value",
		"scenarios.s.faults.1.for=1s": "from 0 to 0",
	} {
		_, err := model.Parse([]byte(text), model.Options{Set: []string{set}})
		assert.ErrorContains(t, err, want)
	}
}

func TestAQuietPeriodOfZeroIsNone(t *testing.T) {
	r := simulate(t, steady+"stop: {quiet_period: 0s}\n"+scenario("{type: sigterm, at: 1050ms}"))
	assert.Less(t, r.StopTime, time.Microsecond)
}

// FuzzParse checks that no file causes a panic, and that one which is accepted can be run.
func FuzzParse(f *testing.F) {
	for text := range mistakes {
		f.Add([]byte(text), "load.keys=3")
	}
	examples, _ := filepath.Glob("../../examples/models/*.yaml")
	require.NotEmpty(f, examples)
	for _, path := range examples {
		data, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(data, "load.rate=1")
	}
	f.Fuzz(func(t *testing.T, data []byte, set string) {
		m, err := model.Parse(data, model.Options{Set: []string{set}})
		if err != nil || m.Load.Trace != "" {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		r, err := m.Simulate(ctx, model.Run{Scenario: m.Scenarios[len(m.Scenarios)-1].Name})
		if err != nil {
			require.Regexp(t, "million|deadline exceeded|no message arrives|follow-ups", err.Error())
		}
		require.GreaterOrEqual(t, min(r.StopTime, r.Downtime, r.Timeline.End), time.Duration(0))
	})
}
