package sagatest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/actors/saga/sagatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type scenario = sagatest.Scenario[Stage, Stage, Stage]

var errNo = errors.New("no")

func begin(t sagatest.T) *scenario {
	return sagatest.New(t, checkout(new(Orders), new(Stock), gateway))
}

func reacting(t sagatest.T, react func(*saga.Reaction[Stage], aggregate.Recorded[Stage])) *scenario {
	b := checkout(nil, nil, gateway)
	b.React = react
	return sagatest.New(t, b)
}

func TestOutcomesComeBackAsInputs(t *testing.T) {
	begin(t).When("placed").Reject(errNo).Then("failed").ThenIdle().When("placed").ThenRejected(ErrOver).Then()
	begin(t).Given("placed", "reserved").ThenTimer("expiry", 15*time.Minute).Answer("paid").Then("paid").ThenIdle().ThenState("paid")
	require.EqualValues(t, "failed", begin(t).Given("reserved").Fail(actors.Reject(errNo)).State())
}

func TestTheSagasOwnCallGetsOneIDThroughRetriesAndRestarts(t *testing.T) {
	var ids []string
	sagatest.New(t, checkout(nil, nil, func(_ context.Context, id string) (Stage, error) {
		if ids = append(ids, id); len(ids) == 1 {
			return "", errNo
		}
		return "paid", nil
	})).Given("reserved").Call().Then().Restart().Call().Then("paid")
	require.Equal(t, []string{"key-1-0", "key-1-0"}, ids)
}

func TestATimerAndACallsLimitComeInOrderAndNeverEarly(t *testing.T) {
	begin(t).When("placed").Advance(14 * time.Minute).Accept().
		Advance(time.Minute - time.Microsecond).Then().
		Advance(time.Hour).Then("failed").ThenRejected(ErrOver).ThenIdle()
}

func TestALimitOfZeroHasPassedAsSoonAsTheClockIsRead(t *testing.T) {
	reacting(t, func(r *saga.Reaction[Stage], e aggregate.Recorded[Stage]) {
		if e.Event == "go" {
			r.CallWithin("charge", 0, gateway, func(id string, _ error) Stage { return Stage(id) })
		}
	}).When("go").Advance(0).Then("key-1-0").ThenIdle()
}

func TestEachFiringSeesItsOwnMoment(t *testing.T) {
	noon := time.Date(2030, 5, 1, 12, 0, 0, 0, time.UTC)
	var at []time.Duration
	reacting(t, func(r *saga.Reaction[Stage], e aggregate.Recorded[Stage]) {
		at = append(at, e.Time.Sub(noon))
		r.After("tick", time.Hour, "tick")
	}).At(noon).When("go").Advance(150*time.Minute).Then("tick", "tick").ThenTimer("tick", 30*time.Minute)
	require.Equal(t, []time.Duration{0, time.Hour, 2 * time.Hour}, at)
}

func TestARepeatedRequestAndAnEventForNoSagaCauseNothing(t *testing.T) {
	begin(t).WhenEvent("key", Ordered{Draft: true}).Then().
		When("placed", aggregate.RequestID("once")).When("placed", aggregate.RequestID("once")).Then().
		Reject(errNo).ThenIdle()
}

// abort ends a scenario with its complaint.
type abort struct{}

func (abort) Helper()                           {}
func (abort) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestEveryCheckFailsWithItsReason(t *testing.T) {
	var stock *Stock
	for want, wrong := range map[string]func(*scenario){
		`(?s)events differ.*"paid".*"placed"`:     func(s *scenario) { s.Then("paid") },
		`(?s)command differs.*Units: 2.*Units: 1`: func(s *scenario) { s.ThenSends(stock.To("lamp", Reserve{2})) },
		`(?s)command differs.*"desk".*"lamp"`:     func(s *scenario) { s.ThenSends(stock.To("desk", Reserve{1})) },
		`want a call, .*Reserve to "lamp"`:        func(s *scenario) { s.Answer("paid") },
		`want a command, .* the call "charge"`:    func(s *scenario) { s.Accept().Accept() },
		`waiting on none`:                         func(s *scenario) { s.Reject(errNo).Call() },
		`want "refund", got "charge"`:             func(s *scenario) { s.Accept().ThenCalls("refund") },
		`due in 15m0s, not 1s`:                    func(s *scenario) { s.ThenTimer("expiry", time.Second) },
		`"other" is not set`:                      func(s *scenario) { s.ThenTimer("other", 0) },
		`state differs`:                           func(s *scenario) { s.ThenState("paid") },
		`but the command succeeded`:               func(s *scenario) { s.ThenRejected(ErrOver) },
		`no trigger takes a int`:                  func(s *scenario) { s.WhenEvent("key", 1) },
		`for the saga "order-2"`:                  func(s *scenario) { s.WhenEvent("order-2", Ordered{}) },
		`before the saga's first event`:           func(s *scenario) { s.Key("late") },
		`React is nil`:                            func(*scenario) { reacting(abort{}, nil) },
		`"charge" has a limit and a nil failed`: func(*scenario) {
			reacting(abort{}, func(r *saga.Reaction[Stage], _ aggregate.Recorded[Stage]) {
				r.CallWithin("charge", time.Hour, gateway, nil)
			}).When("go")
		},
		`the timer "t" is set`: func(*scenario) {
			reacting(abort{}, func(r *saga.Reaction[Stage], _ aggregate.Recorded[Stage]) { r.After("t", 1, "") }).When("go").ThenIdle()
		},
		`(?s)says something else for event 1.*Units`: func(*scenario) {
			units := 0
			reacting(abort{}, func(r *saga.Reaction[Stage], _ aggregate.Recorded[Stage]) {
				units++
				r.Send(stock.To("lamp", Reserve{units}), nil)
			}).When("go").Restart()
		},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() { require.Regexp(t, want, recover()) }()
			wrong(begin(abort{}).When("placed"))
		})
	}
}
