// item_test.go tests the aggregate, with no server or database.

package main

import (
	"testing"

	"github.com/lull-go/lull/actors/aggregate/aggregatetest"
)

func TestStockIsNeverOversold(t *testing.T) {
	aggregatetest.New(t, behavior).
		Given(Moved{By: 5}).
		When(Move{By: -3}).Then(Moved{By: -3}).
		When(Move{By: -3}).ThenRejected(errShort).
		ThenState(Item{OnHand: 2})
}
