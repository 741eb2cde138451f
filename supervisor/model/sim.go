package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lull-go/lull/supervisor/policy"
)

// The limits of work.
const (
	maxMessages = 200_000_000   // in all the runs of one call
	maxEvents   = 1_000_000_000 // the same
	// A run may take spareEvents, and eventsPerMessage more for each message that it has taken in.
	spareEvents, eventsPerMessage = 5_000_000, 50
)

// Run chooses one run of a model.
type Run struct {
	// Policy and Scenario are names. Default: the first of each.
	Policy, Scenario string
	// Seed fixes all that the run leaves to chance. Default 0.
	Seed uint64
	// Explain is told of every decision, in order.
	Explain func(Event)
}

// Event is one decision of a run.
type Event struct {
	At        time.Duration
	Who, What string
}

// Simulate makes one run. An expectation that is not met is no error: see [Result.Failures].
func (m Model) Simulate(ctx context.Context, run Run) (Result, error) {
	p, err := m.prepare(ctx)
	if err != nil {
		return Result{}, err
	}
	i := slices.IndexFunc(p.Policies, func(p Policy) bool { return run.Policy == "" || p.Name == run.Policy })
	j := slices.IndexFunc(p.Scenarios, func(s Scenario) bool { return run.Scenario == "" || s.Name == run.Scenario })
	if i < 0 || j < 0 {
		return Result{}, fmt.Errorf("the model has no run of policy %q in scenario %q", run.Policy, run.Scenario)
	}
	if err := affordable(p.messages(p.Scenarios[j])); err != nil {
		return Result{}, err
	}
	s := p.newSim(p.Policies[i], p.Scenarios[j], run.Seed)
	s.listener = run.Explain
	return s.run(ctx)
}

func (m Model) prepare(ctx context.Context) (*plan, error) {
	p, err := m.resolve()
	if err != nil {
		return nil, err
	}
	return p, p.survey(ctx)
}

// length is the duration of a scenario's runs.
func (p *plan) length(s Scenario) time.Duration {
	busy := p.lastRow
	for _, f := range s.Faults {
		busy = max(busy, f.At+f.For)
	}
	return cmp.Or(p.Duration, busy+time.Minute)
}

// messages is about how much work one run of a scenario is.
func (p *plan) messages(s Scenario) float64 {
	const setUp = 1000
	if p.Load.Trace != "" {
		return float64(p.rows) + setUp
	}
	length := p.length(s)
	for _, f := range s.Faults {
		if f.Type == Sigterm {
			length = min(length, f.At+p.Stop.Grace)
		}
	}
	return p.Load.Rate*length.Seconds() + float64(p.Load.Keys) + setUp
}

func affordable(messages float64) error {
	if messages > maxMessages {
		return fmt.Errorf("that is about %.0f million messages to simulate, and the limit is %d million: lower the rate, the duration or the seeds",
			messages/1e6, maxMessages/1_000_000)
	}
	return nil
}

// sim is one run.
type sim struct {
	*plan
	clock
	Result
	policy   policy.Policy
	stop     Stop
	faults   []Fault
	expect   Expect
	duration time.Duration
	chance   *rand.Rand
	err      error

	source  source
	kind    kind
	breaker breaker
	tree    tree
	root    root

	onset, healed time.Duration // the start of the first fault, and the end of the last
	usual         int           // the peak backlog before the onset

	listener func(Event)
	// jitter replaces a decision's delay. It lets a run be given the luck of a real one.
	jitter func(who string, d policy.Decision) time.Duration
}

func (p *plan) newSim(named Policy, scenario Scenario, seed uint64) *sim {
	s := &sim{
		plan: p, policy: named.Policy, stop: p.Stop, faults: scenario.Faults, expect: scenario.Expect.over(p.Expect),
		duration: p.length(scenario), chance: rand.New(rand.NewPCG(seed, 2)), onset: never,
		Result: Result{Policy: named.Name, Scenario: scenario.Name, Seed: seed, Outcome: Running},
	}
	s.Timeline = Timeline{Step: time.Second / 128, Samples: make([]Sample, 1, maxSamples)}
	s.kind.numbered, s.kind.named = make([]*cell, p.Load.Keys), map[string]*cell{}
	s.arrival, s.breaker.prober.ring = alarm{at: never, ring: s.feed}, s.probe
	for _, f := range s.faults {
		if f.Heals() {
			s.onset, s.healed, s.Recovery = min(s.onset, f.At), max(s.healed, f.End()), NotRecovered
		}
	}
	return s
}

func (s *sim) run(ctx context.Context) (_ Result, err error) {
	src := &s.source
	defer func() { src.load.close(); src.scout.close() }()
	if src.load, err = s.arrivals(s.faults, s.Seed); err == nil && s.Load.Trace != "" {
		src.scout, err = s.arrivals(nil, 0)
	}
	if err != nil {
		return Result{}, err
	}
	s.err = src.load.next(&src.head)
	s.plantRoot()
	s.steer()
	s.scheduleFaults()

	for events := 1; s.err == nil && !s.root.done && (s.root.stopping || s.next() < s.duration); events++ {
		s.advance(s.next())
		s.ring()
		s.settle()
		if events%pollEvery == 0 {
			s.err = cmp.Or(s.err, context.Cause(ctx), s.spend(events))
		}
	}
	if s.err == nil && !s.root.done {
		s.advance(s.duration)
		s.endTree()
	}
	if s.err = cmp.Or(s.err, context.Cause(ctx), s.missedPoison()); s.err != nil {
		return Result{}, fmt.Errorf("policy %s in scenario %s: %w", s.Policy, s.Scenario, s.err)
	}
	s.Timeline.End = s.now
	s.Failures = s.expect.unmet(s.Result)
	return s.Result, nil
}

const pollEvery = 1 << 12

func (s *sim) spend(events int) error {
	if s.events += pollEvery; s.events > maxEvents {
		return fmt.Errorf("the runs have taken more than %d million events: lower the rate, the duration or the seeds", maxEvents/1_000_000)
	}
	if events > spareEvents+eventsPerMessage*s.source.load.count {
		return errors.New("the run is nearly all retries, many millions of them: is a back-off or the breaker's probe far too short?")
	}
	return nil
}

// missedPoison keeps a scenario from passing because its poison never came.
func (s *sim) missedPoison() error {
	for _, f := range s.source.load.poison {
		if !f.struck && s.source.head.at >= s.duration {
			return fmt.Errorf("no message arrives for the poison at %v to strike: check its key and its time", f.At)
		}
	}
	return nil
}

func (s *sim) scheduleFaults() {
	for _, f := range s.faults {
		switch {
		case f.Type == Sigterm:
			s.after(f.At, s.sigterm)
		case f.Type == Crash:
			s.after(f.At, func() { s.crash(s.tree.workers[f.Child], f.err()) })
		case f.Type != Poison:
			s.after(f.At, func() { s.explain("fault", "%s begins", f.Type) })
			s.after(f.End(), func() { s.explain("fault", "%s ends", f.Type) })
		}
	}
	s.after(s.healed, func() {}) // so that recovery is looked for at that very moment
}

// advance moves the clock, sampling the backlog on the way: it grows at a source with no event.
func (s *sim) advance(to time.Duration) {
	for t := &s.Timeline; t.edge() < to; {
		s.now = t.edge()
		t.extend(Sample{Backlog: s.measure(), Held: s.breaker.streak.Open()})
	}
	if s.now = to; s.source.blocked {
		s.measure()
	}
}

// settle does all that follows from an event at once.
func (s *sim) settle() {
	s.steer()
	if s.source.blocked {
		s.feed()
	}
	s.dispatch()
	s.steer()
	backlog := s.measure()
	if s.now < s.onset {
		s.usual = s.PeakBacklog
	} else if s.Recovery == NotRecovered && s.now >= s.healed && !s.root.stopping &&
		s.kind.troubled == 0 && s.tree.down == 0 && backlog <= max(s.usual, s.kind.running) {
		s.Recovery = s.now - s.healed
	}
}

func (s *sim) measure() (backlog int) {
	backlog = s.kind.held() + s.lag()
	sample := s.Timeline.open()
	sample.Backlog, s.PeakBacklog = max(sample.Backlog, backlog), max(s.PeakBacklog, backlog)
	sample.Down = sample.Down || s.tree.down > 0 && s.now > 0 && !s.tree.ended
	return backlog
}

// decided records a policy's decision, and returns it as it will be carried out.
func (s *sim) decided(who string, err error, h policy.History, d policy.Decision) policy.Decision {
	if s.jitter != nil {
		d.Delay = s.jitter(who, d)
	}
	if s.onset < never {
		s.Recovery = NotRecovered
	}
	s.Timeline.open().count(d.Directive, 1)
	if s.listener == nil {
		return d
	}
	what := string(d.Directive)
	if d.Directive == policy.Retry || d.Directive == policy.Restart || d.Directive == policy.Park {
		what += fmt.Sprintf(", in %v", d.Delay.Round(time.Microsecond))
	}
	use := "uses no attempt"
	if d.Counted {
		use = fmt.Sprint("attempt ", h.Attempts)
	}
	s.explain(who, "%v (%s): %s", err, use, what)
	return d
}

func (s *sim) explain(who, format string, args ...any) {
	if s.listener != nil {
		s.listener(Event{s.now, who, fmt.Sprintf(format, args...)})
	}
}
