package main

import (
	"context"
	"slices"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/saga"
)

// Stage is how far a payment has come.
type Stage string

// The stages.
const (
	Charging  Stage = "charging"
	Pending   Stage = "pending" // the gateway's notice will say if it lands
	Declined  Stage = "declined"
	Expired   Stage = "expired"
	Paid      Stage = "paid"
	Kept      Stage = "kept"
	Refunding Stage = "refunding"
	Refunded  Stage = "refunded"
)

// next lists what can follow each stage. Money can land even after a payment has been given up.
var next = map[Stage][]Stage{
	"":        {Charging},
	Charging:  {Pending, Declined, Expired, Paid},
	Pending:   {Expired, Paid},
	Declined:  {Paid},
	Expired:   {Paid},
	Paid:      {Kept, Refunding},
	Refunding: {Refunded},
}

// Payment is the state of one order's saga, and also its input and its event: a move to a stage.
type Payment struct {
	Stage  Stage     `json:"stage"`
	Amount int64     `json:"amount,omitzero"`
	PayBy  time.Time `json:"pay_by,omitzero"`
}

// Payments is every order's saga.
type Payments = saga.Kind[Payment, Payment, Payment]

func decidePayment(meta aggregate.Meta, now, move Payment) ([]Payment, error) {
	switch {
	case now.Stage == "" && move.Stage != Charging:
		return nil, errNoOrder
	case !slices.Contains(next[now.Stage], move.Stage):
		return nil, nil // a repeat, or the loser of a race
	case move.Stage == Paid && !meta.Time.Before(now.PayBy) && slices.Contains(next[now.Stage], Expired):
		return []Payment{{Stage: Expired}, move}, nil // it is late, and so is the timer
	}
	return []Payment{move}, nil
}

func evolvePayment(now, move Payment) Payment {
	if move.Stage == Charging {
		return move
	}
	now.Stage = move.Stage
	return now
}

func paymentBehavior(orders *Orders, bank gateway) saga.Behavior[Payment, Payment, Payment] {
	return saga.Behavior[Payment, Payment, Payment]{
		Behavior: aggregate.Behavior[Payment, Payment, Payment]{Decide: decidePayment, Evolve: evolvePayment, Events: []Payment{{}}},
		Triggers: []saga.Trigger[Payment]{saga.On(orders, func(e aggregate.Recorded[Event]) (string, Payment) {
			if placed, ok := e.Event.(Placed); ok {
				return e.Key, Payment{Charging, placed.Amount, placed.PayBy}
			}
			return "", Payment{}
		})},
		React: func(r *saga.Reaction[Payment], e aggregate.Recorded[Payment]) {
			switch order, move := e.Key, e.Event; move.Stage {
			case Charging:
				left := move.PayBy.Sub(e.Time)
				r.After("expiry", left, Payment{Stage: Expired})
				r.CallWithin("charge", left, func(ctx context.Context, id string) (Payment, error) {
					stage, err := bank.charge(ctx, id, order, move.Amount)
					return Payment{Stage: stage}, err
				}, func(string, error) Payment { return Payment{Stage: Expired} })
			case Declined, Expired:
				r.Cancel("expiry")
				r.Send(orders.To(order, Settle{move.Stage}), nil)
			case Paid:
				r.Cancel("expiry")
				r.Send(orders.To(order, Settle{Paid}), func(rejection error) Payment {
					if rejection != nil { // the order has closed without it
						return Payment{Stage: Refunding}
					}
					return Payment{Stage: Kept}
				})
			case Refunding:
				r.Call("refund", func(ctx context.Context, id string) (Payment, error) {
					return Payment{Stage: Refunded}, bank.refund(ctx, id, order)
				}, nil)
			}
		},
	}
}
