package policy_test

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/supervisor/policy"
)

var (
	errBroken = errors.New("broken")
	errPanic  = &policy.PanicError{Value: "boom"}
)

func resolve(t *testing.T, p policy.Policy) policy.Policy {
	t.Helper()
	p, err := p.Resolve()
	require.NoError(t, err)
	return p
}

func TestAFirstFailureIsMetByItsErrorAndCircumstances(t *testing.T) {
	const first, longest = 100 * time.Millisecond, 10 * time.Second
	errRuled := errors.New("ruled")
	p := resolve(t, policy.Policy{Rules: []policy.Rule{
		{When: policy.Is(errRuled), Then: policy.Skip},
		{When: policy.Is(errRuled), Then: policy.Park},
		{When: policy.As[*strconv.NumError](), Then: policy.Escalate},
	}})
	cases := map[string]struct {
		failure policy.Failure
		want    policy.Decision
		telling bool
	}{
		"an error":            {policy.Failure{Err: errBroken}, policy.Decision{Directive: policy.Retry, Delay: first, Counted: true}, true},
		"a panic":             {policy.Failure{Err: errPanic}, policy.Decision{Directive: policy.Restart, Delay: first, Counted: true, Fresh: true}, true},
		"excused":             {policy.Failure{Err: errBroken, Excused: true}, policy.Decision{Directive: policy.Retry, Delay: first}, true},
		"unavailable":         {policy.Failure{Err: policy.Unavailable(errBroken)}, policy.Decision{Directive: policy.Retry, Delay: first}, true},
		"malformed":           {policy.Failure{Err: policy.Malformed(errBroken), Sink: true}, policy.Decision{Directive: policy.DeadLetter, Delay: first}, false},
		"malformed, no sink":  {policy.Failure{Err: policy.Malformed(errBroken)}, policy.Decision{Directive: policy.Park, Delay: longest}, false},
		"an unknown type":     {policy.Failure{Err: policy.ErrUnknownType, Sink: true}, policy.Decision{Directive: policy.Park, Delay: longest}, false},
		"the first rule wins": {policy.Failure{Err: policy.Malformed(errRuled)}, policy.Decision{Directive: policy.Skip, Delay: first}, false},
		"a rule by type":      {policy.Failure{Err: &strconv.NumError{Err: errBroken}}, policy.Decision{Directive: policy.Escalate, Delay: first}, false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.failure.Err = fmt.Errorf("wrapped: %w", c.failure.Err)
			_, got := p.Decide(policy.History{}, c.failure)
			assert.Equal(t, c.want, got)
			assert.Equal(t, c.telling, p.Telling(policy.History{}, c.failure.Err))
		})
	}
}

func TestTheFifthCountedFailureDeadLettersOrParks(t *testing.T) {
	p := resolve(t, policy.Policy{})
	for sink, last := range map[bool]policy.Directive{true: policy.DeadLetter, false: policy.Park} {
		var h policy.History
		var d policy.Decision
		for _, want := range []policy.Directive{policy.Retry, policy.Retry, policy.Retry, policy.Retry, last} {
			h, _ = p.Decide(h, policy.Failure{Err: policy.ErrUnavailable, Sink: sink})
			h, d = p.Decide(h, policy.Failure{Err: errBroken, Sink: sink})
			assert.Equal(t, want, d.Directive)
		}
		assert.Equal(t, policy.History{Failures: 10, Attempts: 5, Parked: !sink}, h)
		assert.Equal(t, sink, p.Telling(h, errBroken), "a parked message says nothing of an outage")
		assert.Zero(t, h.Next())
	}
}

func TestOnlyRestartsWithinTheWindowEscalate(t *testing.T) {
	p := resolve(t, policy.Policy{Intensity: policy.Intensity{Restarts: 2, Within: time.Minute}})
	var h policy.History
	var got []policy.Directive
	for _, second := range []int64{0, 30, 60, 70} {
		var d policy.Decision
		h, d = p.Decide(h.Next(), policy.Failure{Err: errPanic, At: time.Unix(second, 0)})
		got = append(got, d.Directive)
	}
	assert.Equal(t, []policy.Directive{policy.Restart, policy.Restart, policy.Restart, policy.Escalate}, got)
}

func TestMistakesAreNamedTogether(t *testing.T) {
	_, err := policy.Policy{
		Attempts:  -1,
		Backoff:   policy.Backoff{Min: time.Minute, Max: time.Second, Factor: 0.5},
		Rules:     []policy.Rule{{Then: "resume"}},
		Intensity: policy.Intensity{Restarts: 1},
		Breaker:   policy.Breaker{Keys: -1, Probe: -1},
	}.Resolve()
	for _, field := range []string{"Attempts", "Backoff.Min", "Backoff.Factor", "Rules[0].When", "Rules[0].Then", "Intensity", "Breaker.Keys", "Breaker.Probe"} {
		assert.ErrorContains(t, err, field)
	}
}

func TestMarksKeepTheCauseAndAreNotRepeated(t *testing.T) {
	marked := policy.Unavailable(errBroken)
	assert.ErrorIs(t, marked, errBroken)
	assert.EqualError(t, policy.Unavailable(marked), "unavailable: broken")
	assert.NoError(t, policy.Malformed(nil))
}

func TestDelaysGrowToTheCapAndJitterTakesOffAFifthAtMost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		least := time.Duration(rapid.Int64Range(1e3, 1e12).Draw(t, "min"))
		b, err := policy.Backoff{Min: least, Factor: rapid.Float64Range(1.1, 100).Draw(t, "factor")}.Resolve()
		require.NoError(t, err)
		failures, chance := rapid.IntRange(1, 1e6).Draw(t, "failures"), rapid.Float64Range(0, 0.999).Draw(t, "chance")
		delay := b.Delay(failures, 0)
		require.Equal(t, b.Min, b.Delay(1, 0))
		require.Equal(t, b.Max, b.Delay(math.MaxInt32, 0))
		require.InEpsilon(t, min(float64(delay)*b.Factor, float64(b.Max)), float64(b.Delay(failures+1, 0)), 0.01)
		require.InEpsilon(t, float64(delay)*(1-chance/5), float64(b.Delay(failures, chance)), 0.01)
	})
}

func TestABreakerOpensAtFiveDistinctKeysUnlessItIsOff(t *testing.T) {
	breaker := resolve(t, policy.Policy{}).Breaker
	var streak policy.Streak
	for _, key := range []string{"a", "a", "b", "c", "a", "d", "d"} {
		streak = breaker.Fail(streak, key)
	}
	assert.True(t, breaker.Fail(streak, "e").Open())
	assert.False(t, streak.Open())
	breaker.Off = true
	assert.False(t, breaker.Fail(streak, "e").Open())
}
