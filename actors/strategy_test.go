package actors_test

import (
	"context"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func directives(r *rig) (all []policy.Directive) {
	for _, e := range r.published(supervisor.Decided) {
		all = append(all, e.Decision.Directive)
	}
	return all
}

func TestAStockStrategysStopParksTheKey(t *testing.T) {
	bubble(t, func(r *rig) {
		var p poisoned
		k := r.run(actors.Config{Strategy: actor.NewOneForOneStrategy(2, time.Minute, actor.DefaultDecider), DeadLetters: &r.letters}, p.handle)
		r.tell(k, "a", 0, 1)
		pass(15 * time.Second)
		assert.Equal(r, []policy.Directive{policy.Restart, policy.Restart, policy.Park, policy.Park}, directives(r))
		p.cured.Store(true)
		pass(10 * time.Second)
		assert.Equal(r, []int{0, 1}, p.handled.all())
		assert.Empty(r, r.letters.all())
	})
}

func TestAStockStrategyIsShownThePanicAndCanEscalate(t *testing.T) {
	bubble(t, func(r *rig) {
		var reasons journal[any]
		strategy := actor.NewAllForOneStrategy(9, time.Minute, func(reason any) actor.Directive {
			if reasons.add(reason); len(reasons.all()) == 1 {
				return actor.ResumeDirective
			}
			return actor.EscalateDirective
		})
		k := r.run(actors.Config{Strategy: strategy}, func(context.Context, int) error { panic("boom") })
		r.deliver(k, "a", &parcel{})
		<-r.root.Done()
		_, err := r.root.Stop(background)
		require.ErrorContains(r, err, "escalated")
		assert.Equal(r, []any{"boom", "boom"}, reasons.all())
	})
}

func TestAStrategyThatTimesItsOwnRestartIsWaitedFor(t *testing.T) {
	bubble(t, func(r *rig) {
		var p poisoned
		k := r.run(actors.Config{Strategy: actor.NewExponentialBackoffStrategy(time.Hour, time.Minute)}, p.handle)
		r.tell(k, "a", 0)
		pass(0)
		p.cured.Store(true)
		pass(59 * time.Second)
		assert.Empty(r, p.handled.all())
		pass(2 * time.Second)
		assert.Equal(r, []int{0}, p.handled.all())
	})
}

func TestRestartsCountTowardTheIntensityAcrossMessages(t *testing.T) {
	bubble(t, func(r *rig) {
		panicked := map[int]bool{}
		k := r.run(actors.Config{Policy: policy.Policy{Intensity: policy.Intensity{Restarts: 2, Within: time.Minute}}},
			func(_ context.Context, n int) error {
				if !panicked[n] {
					panicked[n] = true
					panic("once")
				}
				return nil
			})
		r.tell(k, "a", 1, 2)
		pass(2 * time.Minute) // those two are forgotten
		r.tell(k, "a", 3, 4, 5)
		<-r.root.Done()
		assert.Equal(r, []policy.Directive{policy.Restart, policy.Restart, policy.Restart, policy.Restart, policy.Escalate}, directives(r))
	})
}

func TestARuleThatPanicsMatchesNothing(t *testing.T) {
	bubble(t, func(r *rig) {
		var p poisoned
		rules := []policy.Rule{{When: func(error) bool { panic("bad rule") }, Then: policy.Skip}}
		r.tell(r.run(actors.Config{Policy: policy.Policy{Rules: rules}}, p.handle), "a", 0)
		assert.Equal(r, []policy.Directive{policy.Retry}, directives(r))
	})
}
