package main

import (
	"errors"
	"math"

	"github.com/lull-go/lull/actors/aggregate"
)

// Account is the state of one account. The first deposit opens it.
type Account struct {
	Balance int64 `json:"balance"`
}

// Command asks an account to move an amount, in the currency's smallest unit.
type Command struct {
	Type   Operation `json:"type"`
	Amount int64     `json:"amount"`
}

// Operation is what a command does.
type Operation string

// The operations.
const (
	Deposit  Operation = "deposit"
	Withdraw Operation = "withdraw"
)

// Event is something that has happened to an account. It is stored under its type's name.
type Event interface{ change() int64 }

// Deposited records money that came in.
type Deposited struct {
	Amount int64 `json:"amount"`
}

// Withdrawn records money that went out.
type Withdrawn struct {
	Amount int64 `json:"amount"`
}

func (e Deposited) change() int64 { return e.Amount }
func (e Withdrawn) change() int64 { return -e.Amount }

// The rejections. They are stored by their text, so that a repeated request gets the same one.
var (
	errOperation = errors.New("the type must be deposit or withdraw")
	errAmount    = errors.New("the amount must be a whole number from 1 to 9223372036854775807")
	errFunds     = errors.New("insufficient funds")
	errOverflow  = errors.New("the balance would overflow")
)

// validate finds what is wrong with a command whatever the account holds.
func (c Command) validate() error {
	switch {
	case c.Type != Deposit && c.Type != Withdraw:
		return errOperation
	case c.Amount < 1:
		return errAmount
	}
	return nil
}

func decide(_ aggregate.Meta, a Account, c Command) ([]Event, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	if c.Type == Withdraw {
		if c.Amount > a.Balance {
			return nil, errFunds
		}
		return []Event{Withdrawn{c.Amount}}, nil
	}
	if c.Amount > math.MaxInt64-a.Balance {
		return nil, errOverflow
	}
	return []Event{Deposited{c.Amount}}, nil
}

func evolve(a Account, e Event) Account {
	a.Balance += e.change()
	return a
}

// Accounts is every account, each with an actor of its own.
type Accounts = aggregate.Kind[Account, Command, Event]

var accountBehavior = aggregate.Behavior[Account, Command, Event]{
	Decide: decide,
	Evolve: evolve,
	Events: []Event{Deposited{}, Withdrawn{}},
}
