// item.go is the aggregate.

package main

import (
	"errors"
	"fmt"

	"github.com/lull-go/lull/actors/aggregate"
)

// Item is the state of one product.
type Item struct {
	OnHand int64
}

// Move is a command: a delivery if By is positive, and a sale if it is negative.
type Move struct {
	By int32 `json:"by"`
}

// Moved is the event that a Move causes.
type Moved struct {
	By int32 `json:"by"`
}

// Items is the aggregate's kind, with its types of state, command and event.
type Items = aggregate.Kind[Item, Move, Moved]

var errShort = errors.New("not enough stock")

var behavior = aggregate.Behavior[Item, Move, Moved]{
	Decide: func(_ aggregate.Meta, item Item, move Move) ([]Moved, error) {
		if item.OnHand+int64(move.By) < 0 {
			return nil, fmt.Errorf("%w: %d on hand", errShort, item.OnHand)
		}
		return []Moved{{By: move.By}}, nil
	},
	Evolve: func(item Item, moved Moved) Item {
		return Item{OnHand: item.OnHand + int64(moved.By)}
	},
	Events: []Moved{{}}, // a value of each type of event
}
