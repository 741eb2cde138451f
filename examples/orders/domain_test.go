package main

import (
	"errors"
	"testing"
	"time"

	"github.com/lull-go/lull/actors/aggregate/aggregatetest"
	"github.com/lull-go/lull/actors/saga/sagatest"
)

const expiry = 15 * time.Minute

var (
	noon   = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	placed = Placed{Customer: "c-1", Amount: 5, PayBy: noon.Add(expiry)}
)

func TestAnOrderIsPlacedOnceAndClosedOnce(t *testing.T) {
	aggregatetest.New(t, orderBehavior(expiry)).At(noon).
		When(Cancel{}).ThenRejected(errNoOrder).
		When(Place{"c-1", 5}).Then(placed).
		When(Place{"c-1", 5}).ThenRejected(errExists).
		When(Settle{Paid}).Then(Closed{"paid"}).
		When(Cancel{}).ThenRejected(errClosed).
		ThenState(Order{"paid", "c-1", 5})
}

func TestAnOrderThatTheReadModelCouldNotStoreIsRejected(t *testing.T) {
	aggregatetest.New(t, orderBehavior(expiry)).Key("o\x00").When(Place{"c-1", 5}).ThenRejected(errID)
	aggregatetest.New(t, orderBehavior(expiry)).
		When(Place{"c\x00", 5}).ThenRejected(errID).
		When(Place{"c-1", 0}).ThenRejected(errInvalid)
}

var nowhere *Orders

func to(stage Stage) Payment { return Payment{Stage: stage} }

// charging returns the saga of an order that has just been placed.
func charging(t *testing.T) *sagatest.Scenario[Payment, Payment, Payment] {
	return sagatest.New(t, paymentBehavior(nowhere, gateway{})).Key("o-1").At(noon).
		WhenEvent("o-1", placed).Then(Payment{Charging, 5, placed.PayBy}).ThenTimer("expiry", expiry).ThenCalls("charge")
}

func TestAPaymentInTimeIsKeptOnce(t *testing.T) {
	charging(t).Fail(errors.New("timeout")).Advance(expiry - time.Second).Restart().
		Answer(to(Paid)).ThenSends(nowhere.To("o-1", Settle{Paid})).Accept().Then(to(Kept)).
		When(to(Paid)).Then().ThenIdle()
}

func TestADeclinedPaymentClosesTheOrder(t *testing.T) {
	charging(t).Answer(to(Declined)).ThenSends(nowhere.To("o-1", Settle{Declined})).Accept().ThenIdle()
}

func TestAnOrderExpiresIfTheGatewayStaysDown(t *testing.T) {
	charging(t).Fail(errors.New("timeout")).
		Advance(expiry).Then(to(Expired)).ThenSends(nowhere.To("o-1", Settle{Expired})).Accept().ThenIdle()
}

func TestAPaymentThatLandsAfterExpiryIsRefunded(t *testing.T) {
	charging(t).Answer(to(Pending)).
		Advance(expiry).Then(to(Expired)).Accept().
		When(to(Paid)).ThenSends(nowhere.To("o-1", Settle{Paid})).Reject(errClosed).Then(to(Refunding)).
		ThenCalls("refund").Fail(errors.New("timeout")).Advance(24 * time.Hour).Restart().
		Answer(to(Refunded)).Then(to(Refunded)).
		When(to(Paid)).Then().ThenIdle()
}

func TestALatePaymentCannotOvertakeALateTimer(t *testing.T) {
	aggregatetest.New(t, paymentBehavior(nowhere, gateway{}).Behavior).At(placed.PayBy).
		Given(Payment{Charging, 5, placed.PayBy}, to(Pending)).
		When(to(Paid)).Then(to(Expired), to(Paid))
}
