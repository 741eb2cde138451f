package actors

import (
	"errors"
	"math"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/supervisor/policy"
)

// record is what a key's failures leave behind from one message to the next, for as long as it is
// resident. Only a kind with a restart intensity or a strategy keeps any.
type record struct {
	history policy.History
	stats   actor.RestartStatistics
}

// recordOf returns a running cell's record, which is its worker's to change, or nil.
func (k *Kind[M, R]) recordOf(c *cell[M, R]) *record {
	if k.cfg.Strategy == nil && k.cfg.Policy.Intensity.Within == 0 {
		return nil
	}
	s, _ := k.locate(c.key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records[c] == nil {
		if s.records == nil {
			s.records = map[*cell[M, R]]*record{}
		}
		s.records[c] = new(record)
	}
	return s.records[c]
}

// consult returns the policy that does what the kind's Proto.Actor strategy says about a failure.
// If the strategy will answer later, which means a restart, it also returns that pending verdict.
func (k *Kind[M, R]) consult(c *cell[M, R], r *record, err error) (policy.Policy, *verdict) {
	var reason any = err
	if p, panicked := errors.AsType[*policy.PanicError](err); panicked {
		reason = p.Value
	}
	v := &verdict{pid: k.PID(c.key)}
	if guard.Call(func() error {
		k.cfg.Strategy.HandleFailure(k.root.System(), v, v.pid, &r.stats, reason, nil)
		return nil
	}) != nil {
		v.give(policy.Escalate)
	}
	p := k.cfg.Policy
	p.Attempts = math.MaxInt
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.directive == "" {
		return p.Always(policy.Restart), v
	}
	return p.Always(v.directive), nil
}

// verdict is the [actor.Supervisor] that a strategy is shown. Its one child is the key that failed.
type verdict struct {
	pid *actor.PID

	mu        sync.Mutex
	directive policy.Directive
	then      func()
}

func (v *verdict) Children() []*actor.PID        { return []*actor.PID{v.pid} }
func (v *verdict) ResumeChildren(...*actor.PID)  { v.give(policy.Retry) }
func (v *verdict) RestartChildren(...*actor.PID) { v.give(policy.Restart) }
func (v *verdict) StopChildren(...*actor.PID)    { v.give(policy.Park) }
func (v *verdict) EscalateFailure(_, _ any)      { v.give(policy.Escalate) }

func (v *verdict) give(d policy.Directive) {
	v.mu.Lock()
	then := v.then
	v.directive, v.then = d, nil
	v.mu.Unlock()
	if then != nil {
		then()
	}
}

// await has then called when the verdict is given. It reports false if that has happened already.
func (v *verdict) await(then func()) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.directive == "" {
		v.then = then
	}
	return v.directive == ""
}
