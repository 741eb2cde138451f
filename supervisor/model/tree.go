package model

import (
	"fmt"
	"slices"
	"time"

	"github.com/lull-go/lull/supervisor/policy"
)

// tree mirrors the groups of package supervisor.
type tree struct {
	tops    []*ward
	workers map[string]*ward
	down    int           // workers that are not running
	counted time.Duration // how far downtime has been added up
	ended   bool
}

// ward is a worker or a group. It is running, due to start, or neither.
type ward struct {
	path     string
	parent   *ward
	index    int
	children []*ward
	strategy policy.Strategy
	policy   policy.Policy

	running bool
	lives   int
	began   time.Duration
	due     alarm
	history policy.History
}

func (s *sim) plantWards(parent *ward, prefix string, children []Child) (wards []*ward) {
	for i, child := range children {
		w := &ward{path: prefix + child.Name, parent: parent, index: i, strategy: child.Strategy, policy: s.policy}
		if child.Policy != nil {
			w.policy = *child.Policy
		}
		w.due.ring = func() { s.launch(w) }
		if w.children = s.plantWards(w, w.path+"/", child.Children); w.children == nil {
			s.tree.workers[w.path] = w
			s.tree.down++
		}
		wards = append(wards, w)
	}
	return wards
}

func (s *sim) startTree() {
	s.tree.workers = map[string]*ward{}
	s.tree.tops = s.plantWards(nil, "", s.Tree)
	for _, top := range s.tree.tops {
		s.launch(top)
	}
}

// endTree stops every child for good, which is no downtime.
func (s *sim) endTree() {
	s.countDowntime(0)
	s.tree.ended = true
	s.halt(s.tree.tops)
}

func (s *sim) countDowntime(change int) {
	if t := &s.tree; !t.ended {
		s.Downtime += time.Duration(t.down) * (s.now - t.counted)
		t.down, t.counted = t.down+change, s.now
	}
}

func (s *sim) launch(w *ward) {
	w.running, w.began = true, s.now
	for _, child := range w.children {
		child.history = policy.History{} // a group that starts again remembers nothing
		s.launch(child)
	}
	if w.children != nil {
		return
	}
	s.countDowntime(-1)
	if w.lives++; w.lives > 1 {
		s.Restarts++
		s.explain(w.path, "starts again")
	}
	for _, f := range s.faults {
		if f.Child == w.path && f.For > 0 && f.covers(s.now) {
			s.after(0, func() { s.crash(w, f.err()) }) // once its siblings have started
			break
		}
	}
}

// crash fails a child that is running, and has its group meet the failure.
func (s *sim) crash(w *ward, err error) {
	if !w.running {
		return
	}
	s.halt([]*ward{w})
	group := w.parent
	if group == nil {
		s.fatal(err)
		return
	}
	var d policy.Decision
	failure := policy.Failure{Err: err, At: s.instant(), Chance: s.chance.Float64()}
	w.history, d = group.policy.DecideChild(w.history, failure, s.now-w.began)
	switch d = s.decided(w.path, err, w.history, d); d.Directive {
	case policy.Escalate:
		s.crash(group, fmt.Errorf("%s escalated: %w", group.path, err))
	case policy.Skip:
	default:
		from, to := group.strategy.Affected(w.index, len(group.children))
		for _, other := range group.children[from:to] {
			if other == w || other.running || other.due.slot > 0 && other.due.at < s.now+d.Delay {
				s.set(&other.due, d.Delay)
			}
		}
		s.halt(group.children[from:to])
	}
}

// halt stops children in reverse. Those within a group that stops are no longer due.
func (s *sim) halt(wards []*ward) {
	for _, w := range slices.Backward(wards) {
		if w.running && w.children == nil {
			s.countDowntime(+1)
		}
		w.running = false
		s.halt(w.children)
		for _, child := range w.children {
			s.cancel(&child.due)
		}
	}
}
