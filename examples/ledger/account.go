package main

import (
	"errors"
	"math"

	"github.com/lull-go/lull/actors/aggregate"
)

// Account is the state of one account. The first deposit opens it.
type Account struct {
	Balance int64 `json:"balance"`
	// Outgoing has left the balance in transfers that have not ended. Room is kept for it, so that
	// a refund cannot overflow.
	Outgoing int64 `json:"outgoing"`
}

// Command asks an account to move an amount, in the currency's smallest unit.
type Command struct {
	Type   Operation `json:"type"`
	Amount int64     `json:"amount"`
}

// Operation is what a command does.
type Operation string

// What a client can ask for.
const (
	Deposit  Operation = "deposit"
	Withdraw Operation = "withdraw"
)

// What only a transfer can ask for.
const (
	Send    Operation = "send"
	Receive Operation = "receive"
	Settle  Operation = "settle"
	Refund  Operation = "refund"
)

// Event is something that has happened to an account. It is stored under its type's name.
type Event interface {
	// change returns what the event adds to each of the account's fields.
	change() Account
}

type money struct {
	Amount int64 `json:"amount"`
}

type (
	// Deposited records money that came into the ledger.
	Deposited money
	// Withdrawn records money that left the ledger.
	Withdrawn money
	// Sent records money that left for another account.
	Sent money
	// Received records money that came from another account.
	Received money
	// Settled records that money which was sent has arrived.
	Settled money
	// Refunded records that money which was sent has come back.
	Refunded money
)

func (e Deposited) change() Account { return Account{Balance: e.Amount} }
func (e Withdrawn) change() Account { return Account{Balance: -e.Amount} }
func (e Sent) change() Account      { return Account{Balance: -e.Amount, Outgoing: e.Amount} }
func (e Received) change() Account  { return Account{Balance: e.Amount} }
func (e Settled) change() Account   { return Account{Outgoing: -e.Amount} }
func (e Refunded) change() Account  { return Account{Balance: e.Amount, Outgoing: -e.Amount} }

// The rejections. They are stored by their text, so that a repeated request gets the same one.
var (
	errOperation = errors.New("the type must be deposit or withdraw")
	errAmount    = errors.New("the amount must be a whole number from 1 to 9223372036854775807")
	errFunds     = errors.New("insufficient funds")
	errOverflow  = errors.New("the balance would overflow")
	errNoAccount = errors.New("no such account")
)

func checkAmount(amount int64) error {
	if amount < 1 {
		return errAmount
	}
	return nil
}

func decide(m aggregate.Meta, a Account, c Command) ([]Event, error) {
	if err := checkAmount(c.Amount); err != nil {
		return nil, err
	}
	switch c.Type {
	case Deposit:
		return a.credit(Deposited{c.Amount})
	case Withdraw:
		return a.debit(Withdrawn{c.Amount})
	case Send:
		return a.debit(Sent{c.Amount})
	case Receive:
		if m.Version == 0 {
			return nil, errNoAccount
		}
		return a.credit(Received{c.Amount})
	case Settle:
		return []Event{Settled{c.Amount}}, nil
	case Refund:
		return []Event{Refunded{c.Amount}}, nil
	}
	return nil, errOperation
}

func (a Account) credit(e Event) ([]Event, error) {
	if e.change().Balance > math.MaxInt64-a.Balance-a.Outgoing {
		return nil, errOverflow
	}
	return []Event{e}, nil
}

func (a Account) debit(e Event) ([]Event, error) {
	if a.Balance+e.change().Balance < 0 {
		return nil, errFunds
	}
	return []Event{e}, nil
}

func evolve(a Account, e Event) Account {
	change := e.change()
	return Account{a.Balance + change.Balance, a.Outgoing + change.Outgoing}
}

// Accounts is every account, each with an actor of its own.
type Accounts = aggregate.Kind[Account, Command, Event]

var accountBehavior = aggregate.Behavior[Account, Command, Event]{
	Decide: decide,
	Evolve: evolve,
	Events: []Event{Deposited{}, Withdrawn{}, Sent{}, Received{}, Settled{}, Refunded{}},
}
