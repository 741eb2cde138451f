package policyfile_test

import (
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/fakeclock"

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

// FuzzLoad checks that a runtime starts with the settings of any file that is accepted.
func FuzzLoad(f *testing.F) {
	service, err := os.ReadFile(path)
	require.NoError(f, err)
	f.Add(service)
	f.Add([]byte("kind: {capacity: 9, key_capacity: 1073741825}\nload: {rate: 1}\npolicies: {production: {}}\n"))
	file := filepath.Join(f.TempDir(), "service.yaml")
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(file, data, 0o600))
		s, err := policyfile.Load(file, "production", names)
		if err != nil {
			require.ErrorContains(t, err, file)
			return
		}
		s.Root.Logger = slog.New(slog.DiscardHandler)
		fakeclock.Test(t, func(t *testing.T) {
			root := supervisor.New(s.Root)
			actors.New(root, "kind", func(string) actors.Func[int, int] { return nil }, s.Kind)
			for name, group := range s.Groups {
				supervisor.NewGroup(root, name, group)
			}
			require.NoError(t, root.Start(t.Context()))
			_, _ = root.Stop(t.Context()) // a file may leave the stop no time
		})
	})
}
