package model

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/traffic"
	"github.com/lull-go/lull/internal/yamldoc"
	"github.com/lull-go/lull/supervisor/internal/lifecycle"
	"github.com/lull-go/lull/supervisor/policy"
)

// The limits of a model.
const (
	maxTime     = 7 * 24 * time.Hour
	maxRate     = 10_000_000
	maxKeys     = 1_000_000
	maxHeld     = 4 << 20 // messages in memory
	maxListed   = 64      // policies, scenarios, or the faults of one
	maxChildren = 256
	maxName     = 64
	maxCounted  = 1000 // the keys of a breaker, or the restarts of an intensity
)

// plan is a model with its defaults filled in.
type plan struct {
	Model
	skew    traffic.Skew
	service traffic.Cost
	columns traffic.Columns
	workers []string // their paths
	nodes   int      // workers and groups

	// What a look through the trace found.
	rows    int
	lastRow time.Duration

	events int // that its runs have taken
}

// resolve opens nothing. Each mistake begins with the path of its field.
func (m Model) resolve() (*plan, error) {
	var c settings.Check
	p := &plan{Model: m}
	p.fillLists()
	checkTime(&c, "Duration", p.Duration)
	p.resolveLoad(&c)
	settings.Default(&c, "Kind.Concurrency", &p.Kind.Concurrency, settings.Concurrency)
	settings.Default(&c, "Kind.Capacity", &p.Kind.Capacity, settings.Capacity)
	settings.Default(&c, "Kind.KeyCapacity", &p.Kind.KeyCapacity, settings.KeyCapacity)
	checkRange(&c, "Kind.Capacity", p.Kind.Capacity, maxHeld)
	checkRange(&c, "Kind.KeyCapacity", p.Kind.KeyCapacity, 1<<30) // as a kind does
	checkTime(&c, "Kind.HandlerTimeout", p.Kind.HandlerTimeout)
	p.resolvePolicies(&c)
	p.Tree = p.resolveChildren(&c, "Tree", "", p.Tree)
	c.Require(p.nodes <= maxChildren, "Tree has %d children: the most is %d", p.nodes, maxChildren)
	c.Add("Stop.", p.Stop.resolve())
	c.Add("Expect.", p.Expect.validate())

	c.Require(len(p.Scenarios) <= maxListed, "Scenarios has %d entries: the most is %d", len(p.Scenarios), maxListed)
	taken := map[string]bool{}
	for i, s := range p.Scenarios {
		path := fmt.Sprintf("Scenarios[%d]", i)
		checkName(&c, path, s.Name, taken)
		c.Add(path+".Expect.", s.Expect.validate())
		c.Require(len(s.Faults) <= maxListed, "%s.Faults has %d entries: the most is %d", path, len(s.Faults), maxListed)
		for j, f := range s.Faults {
			c.Add(fmt.Sprintf("%s.Faults[%d].", path, j), p.checkFault(f))
		}
	}
	return p, c.Err()
}

func (m *Model) fillLists() {
	if len(m.Policies) == 0 {
		m.Policies = []Policy{{Name: "default"}}
	}
	if len(m.Scenarios) == 0 {
		m.Scenarios = []Scenario{{Name: "calm"}}
	}
}

func (p *plan) resolveLoad(c *settings.Check) {
	l := &p.Load
	l.Source = cmp.Or(l.Source, Broker)
	checkChoice(c, "Load.Source", l.Source, Broker, HTTP, Memory)
	c.Require(l.Rate != 0 || l.Trace != "", "Load.Rate is missing: give the messages per second, or a trace")
	c.Require(l.Rate == 0 || l.Rate >= 0.001 && l.Rate <= maxRate, "Load.Rate is %v: it must be from 0.001 to %d", l.Rate, maxRate)
	c.Require(l.Trace != "" || l.Columns == "" && l.Speed == 0, "Load.Trace is missing: columns and speed apply only to a trace")
	settings.Default(c, "Load.Keys", &l.Keys, 1000)
	settings.Default(c, "Load.Speed", &l.Speed, 1)
	settings.Default(c, "Load.MaxRecords", &l.MaxRecords, settings.MaxRecords)
	c.Require(l.FollowUp.After != 0 || l.FollowUp.Share == 0, "Load.FollowUp.After is missing: give the gap, such as 200ms")
	settings.Default(c, "Load.FollowUp.Share", &l.FollowUp.Share, 1)
	checkRange(c, "Load.Keys", l.Keys, maxKeys)
	c.Require(l.Speed >= 0.001 && l.Speed <= 1e6, "Load.Speed is %v: it must be from 0.001 to 1000000", l.Speed)
	checkRange(c, "Load.MaxRecords", l.MaxRecords, maxHeld)
	checkRange(c, "Load.FollowUp.Share", l.FollowUp.Share, 1)
	checkTime(c, "Load.FollowUp.After", l.FollowUp.After)
	c.Add("Load.Skew: ", p.skew.UnmarshalText([]byte(cmp.Or(l.Skew, "uniform"))))
	c.Add("Load.Service: ", p.service.UnmarshalText([]byte(cmp.Or(l.Service, "1ms"))))
	if l.Columns != "" {
		c.Add("Load.Columns: ", p.columns.UnmarshalText([]byte(l.Columns)))
	}
}

func (p *plan) resolvePolicies(c *settings.Check) {
	p.Policies = slices.Clone(p.Policies)
	c.Require(len(p.Policies) <= maxListed, "Policies has %d entries: the most is %d", len(p.Policies), maxListed)
	var names []string
	taken := map[string]bool{}
	for i, named := range p.Policies {
		path := fmt.Sprintf("Policies[%d]", i)
		checkName(c, path, named.Name, taken)
		p.Policies[i].Policy, names = resolvePolicy(c, path, named.Policy), append(names, named.Name)
	}
	for i, name := range p.Require {
		checkChoice(c, fmt.Sprintf("Require[%d]", i), name, names...)
	}
	if len(p.Require) == 0 {
		p.Require = names
	}
}

func (p *plan) resolveChildren(c *settings.Check, field, parent string, children []Child) []Child {
	children = slices.Clone(children)
	taken := map[string]bool{}
	for i := range children {
		child, path := &children[i], fmt.Sprintf("%s[%d]", field, i)
		p.nodes++
		checkName(c, path, child.Name, taken)
		c.Require(!strings.Contains(child.Name, "/"), "%s has a slash in its name", path)
		if len(child.Children) == 0 {
			c.Require(parent != "" && child.Strategy == "" && child.Policy == nil,
				"%s has no children: only a group stands at the top, or has a strategy or a policy", path)
			p.workers = append(p.workers, parent+child.Name)
			continue
		}
		c.Require(child.Strategy.Valid(), "%s.Strategy is %q, which is not a strategy", path, child.Strategy)
		if child.Policy != nil {
			child.Policy = new(resolvePolicy(c, path+".Policy", *child.Policy))
		}
		child.Children = p.resolveChildren(c, path+".Children", parent+child.Name+"/", child.Children)
	}
	return children
}

func (s *Stop) resolve() error {
	var c settings.Check
	lifecycle.ResolveStop(&c, "Timeout", &s.Timeout, &s.QuietPeriod, &s.ListenerDelay)
	settings.Default(&c, "Grace", &s.Grace, 30*time.Second)
	checkTime(&c, "Timeout", s.Timeout)
	checkTime(&c, "Grace", s.Grace)
	return c.Err()
}

func (p *plan) checkFault(f Fault) error {
	var c settings.Check
	if checkChoice(&c, "Type", f.Type, Down, Hanging, Slow, Flaky, Poison, Crash, SlowFlush, Sigterm); c.Err() != nil {
		return c.Err()
	}
	field := func(name string, given, needed bool, types ...FaultType) {
		applies := slices.Contains(types, f.Type)
		c.Require(applies || !given, "%s does not apply to %s: it is for %s", name, f.Type, yamldoc.List(types))
		c.Require(!applies || given || !needed, "%s is missing: a fault of type %s needs it", name, f.Type)
	}
	field("For", f.For != 0, false, Down, Hanging, Slow, Flaky, Poison, Crash, SlowFlush)
	field("Error", f.Error != nil, false, Down, Flaky, Poison, Crash)
	field("Delay", f.Delay != 0, true, Slow, SlowFlush)
	field("Share", f.Share != 0, true, Flaky)
	field("Key", f.Key != "", false, Poison)
	field("Child", f.Child != "", true, Crash)
	checkTime(&c, "At", f.At)
	checkTime(&c, "For", f.For)
	checkTime(&c, "Delay", f.Delay)
	checkRange(&c, "Share", f.Share, 1)
	c.Require(p.Duration == 0 || f.At < p.Duration, "At is %v, but the run ends at %v", f.At, p.Duration)
	if f.Child != "" {
		c.Require(slices.Contains(p.workers, f.Child), "Child is %q: the tree's workers are %s", f.Child, cmp.Or(yamldoc.List(p.workers), "none"))
	}
	if n, _ := strconv.Atoi(f.Key); f.Key != "" && p.Load.Trace == "" {
		c.Require(strconv.Itoa(n) == f.Key && n >= 0 && n < p.Load.Keys, "Key is %q: the keys are 0 to %d", f.Key, p.Load.Keys-1)
	}
	return c.Err()
}

func checkName(c *settings.Check, path, name string, taken map[string]bool) {
	c.Require(name != "" && len(name) <= maxName && !strings.ContainsFunc(name, unicode.IsControl) && !taken[name],
		"%s needs a name of its own, of 1 to %d printable bytes", path, maxName)
	taken[name] = true
}

func checkChoice[T ~string](c *settings.Check, path string, value T, choices ...T) {
	c.Require(slices.Contains(choices, value), "%s is %q: expected one of %s", path, value, yamldoc.List(choices))
}

func checkRange[N settings.Number](c *settings.Check, path string, value, most N) {
	c.Require(value >= 0 && value <= most, "%s is %v: it must be from 0 to %v", path, value, most)
}

func checkTime(c *settings.Check, path string, d time.Duration) { checkRange(c, path, d, maxTime) }

func resolvePolicy(c *settings.Check, path string, p policy.Policy) policy.Policy {
	p, err := p.Resolve()
	c.Add(path+".", err)
	checkTime(c, path+".Backoff.Max", p.Backoff.Max)
	checkTime(c, path+".Breaker.Probe", p.Breaker.Probe)
	checkRange(c, path+".Breaker.Keys", p.Breaker.Keys, maxCounted)
	checkRange(c, path+".Intensity.Restarts", p.Intensity.Restarts, maxCounted)
	return p
}
