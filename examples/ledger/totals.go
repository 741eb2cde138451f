package main

import (
	"cmp"
	"context"
	"math/big"

	"github.com/lull-go/lull/actors/aggregate"
)

// Totals sums every account. Money that is between two accounts is in neither.
type Totals struct {
	Accounts int64 `json:"accounts"`
	// Balance is nil before the first event. Two full accounts would overflow an int64.
	Balance *big.Int `json:"balance"`
}

// addToTotals replaces the balance and never changes it, so readers can keep the one that they saw.
func addToTotals(_ context.Context, t *Totals, e aggregate.Recorded[Event]) error {
	if e.Version == 1 {
		t.Accounts++
	}
	change := big.NewInt(e.Event.change().Balance)
	t.Balance = change.Add(change, t.balance())
	return nil
}

func (t Totals) balance() *big.Int { return cmp.Or(t.Balance, new(big.Int)) }
