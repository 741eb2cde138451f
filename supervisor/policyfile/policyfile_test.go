package policyfile_test

import (
	"fmt"
	"io"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/model"
	"github.com/lull-go/lull/supervisor/policy"
	"github.com/lull-go/lull/supervisor/policyfile"
)

const path = "testdata/service.yaml"

var names = policyfile.Errors{"missing": policy.Is(fs.ErrNotExist)}

func TestProductionGetsTheBlocksThatWereModelled(t *testing.T) {
	s, err := policyfile.Load(path, "production", names)
	require.NoError(t, err)
	assert.Equal(t, supervisor.Config{StopTimeout: 20 * time.Second, QuietPeriod: supervisor.NoQuietPeriod, ListenerDelay: 10 * time.Millisecond}, s.Root)
	assert.Equal(t, 32, s.Kind.Concurrency)
	assert.Equal(t, 2*time.Second, s.Kind.HandlerTimeout)
	assert.Len(t, s.Groups, 2)
	assert.Equal(t, policy.RestForOne, s.Groups["feed"].Strategy)
	assert.Equal(t, 8, s.Groups["feed"].Policy.Attempts)
	assert.Equal(t, policy.Policy{Intensity: policy.Intensity{Restarts: 3, Within: time.Minute}}, s.Groups["feed/parsers"].Policy)
}

func TestANamedErrorMeetsTheSameRuleInTheModelAndInProduction(t *testing.T) {
	s, err := policyfile.Load(path, "production", names)
	require.NoError(t, err)
	p, err := s.Kind.Policy.Resolve()
	require.NoError(t, err)
	for cause, want := range map[error]policy.Directive{fs.ErrNotExist: policy.DeadLetter, io.EOF: policy.Retry} {
		_, d := p.Decide(policy.History{}, policy.Failure{Err: fmt.Errorf("read: %w", cause), Sink: true})
		assert.Equal(t, want, d.Directive)
	}

	m, err := model.ReadFile(path, model.Options{})
	require.NoError(t, err)
	var decisions []string
	_, err = m.Simulate(t.Context(), model.Run{Explain: func(e model.Event) { decisions = append(decisions, e.What) }})
	require.NoError(t, err)
	assert.Equal(t, []string{"missing (uses no attempt): dead-letter"}, decisions)
}

func TestANameThatStandsForNothingIsAnError(t *testing.T) {
	_, err := policyfile.Load(path, "production", nil)
	assert.ErrorContains(t, err, `line 1: errors.0 is "missing", which the program does not supply`)
	_, err = policyfile.Load(path, "staging", names)
	assert.ErrorContains(t, err, `no policy named "staging"`)
}
