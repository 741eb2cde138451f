package sagatest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/actors/saga/sagatest"
)

type (
	// Stage is a checkout's state, its input and its event.
	Stage   string
	Reserve struct{ Units int }
	Ordered struct{ Draft bool }

	Stock   = aggregate.Kind[int, Reserve, Reserve]
	Orders  = aggregate.Kind[bool, Ordered, Ordered]
	Gateway func(ctx context.Context, idempotencyKey string) (Stage, error)
)

var ErrOver = errors.New("the checkout is over")

func checkout(orders *Orders, stock *Stock, charge Gateway) saga.Behavior[Stage, Stage, Stage] {
	return saga.Behavior[Stage, Stage, Stage]{
		Behavior: aggregate.Behavior[Stage, Stage, Stage]{
			Decide: func(_ aggregate.Meta, now, next Stage) ([]Stage, error) {
				if now == "paid" || now == "failed" {
					return nil, ErrOver
				}
				return []Stage{next}, nil
			},
			Evolve: func(_, next Stage) Stage { return next },
			Events: []Stage{""},
		},
		Triggers: []saga.Trigger[Stage]{saga.On(orders, func(e aggregate.Recorded[Ordered]) (string, Stage) {
			if e.Event.Draft {
				return "", ""
			}
			return e.Key, "placed"
		})},
		React: func(r *saga.Reaction[Stage], e aggregate.Recorded[Stage]) {
			switch e.Event {
			case "placed":
				r.After("expiry", 15*time.Minute, "failed")
				r.Send(stock.To("lamp", Reserve{Units: 1}), func(rejection error) Stage {
					if rejection != nil {
						return "failed"
					}
					return "reserved"
				})
			case "reserved":
				r.CallWithin("charge", 10*time.Minute, charge, func(string, error) Stage { return "failed" })
			default:
				r.Cancel("expiry")
			}
		},
	}
}

func TestACheckoutFailsIfTheGatewayStaysDown(t *testing.T) {
	var stock *Stock // nil will do
	sagatest.New(t, checkout(nil, stock, gateway)).Key("order-1").
		WhenEvent("order-1", Ordered{}).Then("placed").ThenTimer("expiry", 15*time.Minute).
		ThenSends(stock.To("lamp", Reserve{Units: 1})).Accept().Then("reserved").
		ThenCalls("charge").Fail(errors.New("timeout")).Then().
		Restart().
		Advance(10 * time.Minute).Then("failed").ThenIdle()
}

func gateway(context.Context, string) (Stage, error) { return "paid", nil }

// printer stands in for a test's *testing.T.
type printer struct{}

func (printer) Helper()                           {}
func (printer) Fatalf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func Example() {
	sagatest.New(printer{}, checkout(nil, nil, gateway)).
		When("placed").Accept().ThenCalls("charge").ThenIdle()
	// Output: ThenIdle: the call "charge" is waiting
}
