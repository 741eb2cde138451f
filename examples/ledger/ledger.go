package main

import (
	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// Ledger is the bank, apart from the ways to reach it.
type Ledger struct {
	accounts  *Accounts
	transfers *Transfers
	totals    *projection.Memory[Totals]
}

func newLedger(root *supervisor.Root, store eventstore.LogStore, deadLetters actors.DeadLetterSink) *Ledger {
	behavior := accountBehavior
	behavior.Actors.DeadLetters = deadLetters
	accounts := aggregate.New(root, "account", store, behavior)
	return &Ledger{
		accounts:  accounts,
		transfers: saga.New(root, "transfer", store, transferBehavior(accounts)),
		totals:    projection.NewMemory(root, "totals", store, projection.On(accounts, addToTotals)),
	}
}
