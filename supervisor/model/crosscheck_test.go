package model

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/policy"
)

// tolerance is how far a time may differ between the simulator and the runtime.
const tolerance = time.Millisecond

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// generate returns a model that ends in a stop. Its times are odd, since the runtime takes events
// of the same instant in no set order.
func generate(rng *rand.Rand) Model {
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(rng.Int64N(int64(most-least)))
	}
	const ms, s = time.Millisecond, time.Second
	anyError := func() error {
		return oneOf(rng, nil, nil, policy.ErrUnavailable, policy.ErrMalformed, policy.ErrUnknownType, builtIn["panic"].sample)
	}
	p := oneOf(rng, policy.Policy{}, policy.Policy{
		Attempts:  2 + rng.IntN(6),
		Backoff:   policy.Backoff{Min: between(20*ms, 300*ms), Max: between(300*ms, 3*s), Factor: 2},
		Breaker:   policy.Breaker{Keys: 2 + rng.IntN(5), Probe: between(50*ms, s), Off: rng.IntN(3) == 0},
		Intensity: oneOf(rng, policy.Intensity{}, policy.Intensity{Restarts: 1 + rng.IntN(3), Within: between(s, 9*s)}),
		Rules:     oneOf(rng, nil, nil, []policy.Rule{{When: policy.Is(errUnmarked), Then: oneOf(rng, policy.Restart, policy.Park, policy.DeadLetter, policy.Escalate)}}),
	})
	m := Model{
		Duration: 20 * s,
		Load: Load{
			Source: oneOf(rng, Broker, HTTP, Memory), Rate: 2 + 18*rng.Float64(), Keys: 1 + rng.IntN(30),
			Skew: oneOf(rng, "uniform", "zipf", "hot"), Service: oneOf(rng, "exp:5ms", "uniform:10ms:90ms", "lognormal:20ms:300ms"),
			FollowUp: oneOf(rng, FollowUp{}, FollowUp{After: between(10*ms, 400*ms), Share: 0.3}),
		},
		Kind:     Kind{NoSink: rng.IntN(4) == 0, HandlerTimeout: oneOf(rng, 0, between(200*ms, 2*s))},
		Policies: []Policy{{Name: "generated", Policy: p}},
		Stop:     oneOf(rng, Stop{}, Stop{Timeout: between(2*s, 9*s), QuietPeriod: between(ms, 500*ms), ListenerDelay: oneOf(rng, 0, between(ms, 900*ms))}),
	}
	if m.Kind.HandlerTimeout > 0 {
		// Only a fault may time a call out: keys that the breaker releases together would do so in one instant.
		m.Load.Service = "uniform:10ms:90ms"
	}
	at, length := between(ms, 8*s), between(100*ms, 10*s)
	faults := []Fault{{Type: Sigterm, At: between(s, 19*s)}, oneOf(rng,
		Fault{Type: Down, At: at, For: length, Error: anyError()},
		Fault{Type: Flaky, At: at, For: length, Error: anyError(), Share: 0.1 + 0.8*rng.Float64()},
		Fault{Type: Hanging, At: at, For: oneOf(rng, 0, length)},
		Fault{Type: Slow, At: at, For: length, Delay: m.Kind.HandlerTimeout + between(100*ms, 3*s)},
		Fault{Type: Poison, At: at, For: oneOf(rng, 0, length/4+s), Error: anyError()},
		Fault{Type: Crash, At: at, For: oneOf(rng, 0, length), Child: oneOf(rng, "top/a", "top/inner/b", "top/inner/c", "top/d")},
	)}
	if faults[1].Type == Crash {
		strategy := func() policy.Strategy { return oneOf(rng, policy.OneForOne, policy.OneForAll, policy.RestForOne) }
		m.Tree = []Child{{Name: "top", Strategy: strategy(), Policy: oneOf(rng, nil, new(policy.Policy)), Children: []Child{
			{Name: "a"}, {Name: "inner", Strategy: strategy(), Children: []Child{{Name: "b"}, {Name: "c"}}}, {Name: "d"},
		}}}
	}
	if rng.IntN(4) == 0 {
		faults = append(faults, Fault{Type: SlowFlush, Delay: between(100*ms, 8*s)})
	}
	m.Scenarios = []Scenario{{Name: "generated", Faults: faults}}
	return m
}

// holdTogether runs a model both ways. The runtime's jitter cannot be seeded, so the simulator is
// given the delays that the runtime drew, once each has been checked against its own decision.
func holdTogether(t *testing.T, m Model, seed uint64) Result {
	t.Helper()
	actual, decisions := runForReal(t, m, seed)
	p, err := m.resolve()
	require.NoError(t, err)
	s := p.newSim(p.Policies[0], p.Scenarios[0], seed)
	var differences []string
	s.jitter = func(who string, d policy.Decision) time.Duration {
		if len(decisions[who]) == 0 {
			differences = append(differences, fmt.Sprintf("%v %s: only the simulator decided %+v", s.now, who, d))
			return d.Delay
		}
		drawn := decisions[who][0]
		decisions[who] = decisions[who][1:]
		ratio := float64(d.Delay) / float64(drawn.Delay)
		if d.Delay = drawn.Delay; d != drawn || ratio < 0.79 || ratio > 1.26 {
			differences = append(differences, fmt.Sprintf("%v %s: decided %+v, but the runtime %+v", s.now, who, d, drawn))
		}
		return d.Delay
	}
	// At the last call the kind hurries its waiting keys while the intake withdraws their records.
	// The runtime leaves that race open, and the simulator lets the intake win.
	raced := 0
	s.listener = func(e Event) {
		if m.Load.Source == Broker && strings.HasPrefix(e.What, "last call") {
			raced = s.kind.troubled
		}
	}
	modelled, err := s.run(t.Context())
	require.NoError(t, err)
	if raced > 0 {
		assert.InDelta(t, actual.HandedBack, modelled.HandedBack, float64(raced))
		return Result{}
	}
	for who, left := range decisions {
		assert.Empty(t, left, "decisions on %s that only the runtime made", who)
	}
	assert.Empty(t, differences)

	counts := func(r Result) Figures {
		return Figures{
			Handled: r.Handled, Lost: r.Lost, HandedBack: r.HandedBack, DeadLettered: r.DeadLettered,
			HealthyDeadLettered: r.HealthyDeadLettered, Restarts: r.Restarts, FailingCalls: r.FailingCalls,
		}
	}
	assert.Equal(t, counts(actual), counts(modelled))
	assert.Equal(t, actual.Outcome, modelled.Outcome)
	assert.Equal(t, actual.LastCall, modelled.LastCall)
	assert.InDelta(t, actual.StopAt, modelled.StopAt, float64(tolerance))
	assert.InDelta(t, actual.StopTime, modelled.StopTime, float64(tolerance))
	require.Len(t, modelled.Phases, len(actual.Phases))
	for i, phase := range actual.Phases {
		assert.Equal(t, phase.Phase, modelled.Phases[i].Phase)
		assert.InDelta(t, phase.Duration, modelled.Phases[i].Duration, float64(tolerance), phase.Phase)
	}
	return modelled
}

func TestTheSimulatorAgreesWithTheRuntime(t *testing.T) {
	const models = 200
	outcomes, compared := map[shutdown.Outcome]int{}, 0
	var most Figures
	for seed := range uint64(models) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := generate(rand.New(rand.NewPCG(seed, 0)))
			t.Logf("%+v", m)
			if r := holdTogether(t, m, seed); r.Outcome != "" {
				outcomes[r.Outcome]++
				compared, most = compared+1, most.worst(r.Figures)
			}
		})
	}
	assert.Greater(t, compared, models*9/10)
	assert.Len(t, outcomes, 3, "clean, failed and timed-out stops are all compared")
	assert.Positive(t, min(most.Lost, most.HandedBack, most.HealthyDeadLettered, most.Restarts))
}

func TestTheSimulatorKeepsTheRuntimesBounds(t *testing.T) {
	faults := []Fault{{Type: Down, At: 1001 * time.Millisecond, For: 7 * time.Second}, {Type: Sigterm, At: 6003 * time.Millisecond}}
	for name, bound := range map[string]func(*Model){
		"an intake's demand": func(m *Model) { m.Load.Source, m.Load.MaxRecords = Broker, 20 },
		"a key's capacity":   func(m *Model) { m.Kind.KeyCapacity = 3 },
		"a kind's capacity":  func(m *Model) { m.Kind.Capacity = 20 },
	} {
		t.Run(name, func(t *testing.T) {
			m := Model{
				Duration: 20 * time.Second, Load: Load{Source: HTTP, Rate: 31.7, Keys: 12, Service: "uniform:1ms:2ms"},
				Policies: []Policy{{Name: "default"}}, Scenarios: []Scenario{{Name: "outage", Faults: faults}},
			}
			bound(&m)
			r := holdTogether(t, m, 1)
			assert.Positive(t, r.Lost+r.HandedBack)
			assert.LessOrEqual(t, r.Lost+r.HandedBack, 36, "of about 160 that arrived in the outage")
		})
	}
}

// Which waiting key gets the next worker is the runtime's secret, so only the totals can agree.
func TestTheSimulatorKeepsTheRuntimesConcurrencyLimit(t *testing.T) {
	m := Model{
		Load: Load{Source: Broker, Rate: 99.7, Keys: 5000, Service: "100ms"}, Kind: Kind{Concurrency: 4},
		Policies: []Policy{{Name: "default"}}, Scenarios: []Scenario{{Name: "overload", Faults: []Fault{{Type: Sigterm, At: 3 * time.Second}}}},
	}
	actual, _ := runForReal(t, m, 1)
	modelled, err := m.Simulate(t.Context(), Run{Seed: 1})
	require.NoError(t, err)
	assert.Equal(t, actual.Handled, modelled.Handled)
	assert.Greater(t, modelled.StopTime, 4*time.Second)
	assert.InEpsilon(t, actual.StopTime, modelled.StopTime, 0.05)
}
