package storebench

import (
	"context"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/supervisor"
)

const kindName = "lull-bench"

// The domain, which every engine shares.
type (
	account   struct{ Balance int64 }
	deposit   struct{ Amount int64 }
	deposited struct{ Amount int64 }
	behavior  = aggregate.Behavior[account, deposit, deposited]
)

func decide(_ aggregate.Meta, _ account, d deposit) ([]deposited, error) {
	return []deposited{deposited(d)}, nil
}

func evolve(a account, e deposited) account { return account{a.Balance + e.Amount} }

func bank() behavior { return behavior{Decide: decide, Evolve: evolve, Events: []deposited{{}}} }

// aggregates is the engine called lull.
type aggregates struct {
	root *supervisor.Root
	kind *aggregate.Kind[account, deposit, deposited]
}

func newAggregates(db database, at string, b behavior) aggregates {
	root := supervisor.New(supervisor.Config{})
	return aggregates{root, aggregate.New(root, kindName, db.store(root, at), b)}
}

func startAggregates(ctx context.Context, db database, at string, b behavior) (aggregates, error) {
	a := newAggregates(db, at, b)
	return a, a.root.Start(ctx)
}

func (a aggregates) deposit(ctx context.Context, key, requestID string, d deposit) (int64, error) {
	result, err := a.kind.Ask(ctx, key, d, aggregate.RequestID(requestID))
	return result.State.Balance, err
}

func (a aggregates) stored(ctx context.Context, key string) (balance int64, _ error) {
	var cursor aggregate.Cursor
	for {
		page, next, err := a.kind.History(ctx, key, cursor, 1000)
		if err != nil || len(page) == 0 {
			return balance, err
		}
		for _, e := range page {
			balance += e.Event.Amount
		}
		cursor = next
	}
}

func (a aggregates) close() error {
	_, err := a.root.Stop(context.Background())
	return err
}
