package main

import (
	"errors"
	"fmt"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/saga"
)

// Order asks for an amount to move between two accounts.
type Order struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Amount int64  `json:"amount"`
}

var errSameAccount = errors.New("from and to must be different accounts")

func (o Order) validate() error {
	if err := actors.CheckKey(o.From); err != nil {
		return fmt.Errorf("from: %w", err)
	}
	if err := actors.CheckKey(o.To); err != nil {
		return fmt.Errorf("to: %w", err)
	}
	if o.From == o.To {
		return errSameAccount
	}
	return checkAmount(o.Amount)
}

// Transfer is an order and how far it has come. It is its saga's state, input and event in one.
type Transfer struct {
	Order
	Status Status `json:"status"`
	// Reason is the rejection that made the transfer fail.
	Reason string `json:"reason,omitempty"`
}

// Status is a stage of a transfer:
//
//	requested ── debited ── credited ── completed
//	    └─ declined  └───── bounced ─── refunded
type Status string

// The stages.
const (
	StatusRequested Status = "requested"
	StatusDeclined  Status = "declined"
	StatusDebited   Status = "debited"
	StatusCredited  Status = "credited"
	StatusCompleted Status = "completed"
	StatusBounced   Status = "bounced"
	StatusRefunded  Status = "refunded"
)

// Transfers is every transfer, each a saga of its own.
type Transfers = saga.Kind[Transfer, Transfer, Transfer]

// transferBehavior sends one command at each stage, which takes effect once whatever crashes.
func transferBehavior(accounts *Accounts) saga.Behavior[Transfer, Transfer, Transfer] {
	return saga.Behavior[Transfer, Transfer, Transfer]{
		Behavior: aggregate.Behavior[Transfer, Transfer, Transfer]{
			Decide: func(_ aggregate.Meta, _, next Transfer) ([]Transfer, error) { return []Transfer{next}, nil },
			Evolve: func(_, next Transfer) Transfer { return next },
			Events: []Transfer{{}},
		},
		React: func(r *saga.Reaction[Transfer], e aggregate.Recorded[Transfer]) {
			switch t := e.Event; t.Status {
			case StatusRequested:
				r.Send(accounts.To(t.From, Command{Send, t.Amount}), t.either(StatusDebited, StatusDeclined))
			case StatusDebited:
				r.Send(accounts.To(t.To, Command{Receive, t.Amount}), t.either(StatusCredited, StatusBounced))
			case StatusCredited:
				r.Send(accounts.To(t.From, Command{Settle, t.Amount}), t.then(StatusCompleted))
			case StatusBounced:
				r.Send(accounts.To(t.From, Command{Refund, t.Amount}), t.then(StatusRefunded))
			case StatusDeclined, StatusCompleted, StatusRefunded: // the end
			}
		},
	}
}

// either says what becomes of the transfer after a command that an account may reject.
func (t Transfer) either(accepted, rejected Status) func(error) Transfer {
	return func(rejection error) Transfer {
		if rejection != nil {
			return Transfer{t.Order, rejected, rejection.Error()}
		}
		return Transfer{Order: t.Order, Status: accepted}
	}
}

// then says what becomes of the transfer after a command that no account rejects.
func (t Transfer) then(next Status) func(error) Transfer {
	return func(error) Transfer { return Transfer{t.Order, next, t.Reason} }
}
