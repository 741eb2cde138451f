package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/modelcli"
)

const models = "../../examples/models/"

func scratch(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestEachExampleModelPassesAndShowsItsLesson(t *testing.T) {
	for file, lesson := range map[string]string{
		"outage.yaml": "retries-only: healthy_dead_lettered is",
		"poison.yaml": "never-give-up: no recovery",
		"deploy.yaml": "the smallest stop settings that pass",
		"tree.yaml":   "three-strikes: outcome is failed, expected running: service escalated",
	} {
		out, err := lull(t, "model", models+file)
		require.NoError(t, err, file)
		assert.Contains(t, out, lesson)
	}
}

func TestTheSameFileAndSeedGiveTheSameJSON(t *testing.T) {
	for _, file := range []string{"deploy.yaml", "tree.yaml"} {
		first, err := lull(t, "model", models+file, "--json", "--seeds", "2")
		require.NoError(t, err)
		again, _ := lull(t, "model", models+file, "--json", "--seeds", "2")
		assert.Equal(t, first, again)
	}
}

func TestASweepReportsEachValueAndFailsIfOneDoes(t *testing.T) {
	out, err := lull(t, "model", models+"deploy.yaml", "--json", "--scenario", "rolling-deploy", "--sweep", "stop.quiet_period=100ms,400ms")
	require.ErrorIs(t, err, modelcli.ErrUnmet)
	type report struct {
		Set    string
		Passed bool
	}
	var got struct{ Reports []report }
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	assert.Equal(t, []report{{"stop.quiet_period=100ms", false}, {"stop.quiet_period=400ms", true}}, got.Reports)
}

func TestExplainPrintsTheDecisionsInOrder(t *testing.T) {
	out, err := lull(t, "model", models+"tree.yaml", "--explain", "7", "--policy", "three-strikes", "--scenario", "no-connection")
	require.ErrorIs(t, err, modelcli.ErrUnmet)
	assert.Regexp(t, `(?s)seed 7\n +10\.0000s +service/feed/connection .*\(attempt 1\): restart.*starts again.*\(attempt 4\): escalate.*stopped: failed`, out)
}

func TestModelTakesATraceAsItsLoad(t *testing.T) {
	trace := scratch(t, "t.jsonl", `{"who":"a","time_ms":0}`+"\n"+`{"who":"b","time_ms":5}`+"\n")
	out, err := lull(t, "model", scratch(t, "m.yaml", "load: {rate: 1000}"), "--trace", trace, "--columns", "key=who", "--speed", "2")
	require.NoError(t, err)
	assert.Regexp(t, `handled +2\n`, out)
}

func TestTheModelsPageLoadsNothingAndKeepsNamesAsText(t *testing.T) {
	page := scratch(t, "page.html", "")
	file := scratch(t, "m.yaml", `
load: {rate: 10}
errors: [<script>]
policies: {<script>: {}}
scenarios: {<script>: {faults: [{type: down, at: 1s, for: 1s, error: <script>}, {type: sigterm, at: 9s}]}}`)
	_, err := lull(t, "model", file, "--html", page)
	require.NoError(t, err)
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.NotRegexp(t, `<script|src=|href="http|NaN|Inf|%!`, string(html))
	for _, part := range []string{"&lt;script&gt;", ">backlog<", ">handled/s<", ">retry<", ">breaker open<", ">settling<"} {
		assert.Contains(t, string(html), part)
	}
}
