package main

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
)

// Order is the state of one order.
type Order struct {
	Status   string `json:"status"` // placed, and then paid, cancelled, declined or expired
	Customer string `json:"customer"`
	Amount   int64  `json:"amount"`
}

// Command is one of Place, Cancel and Settle.
type Command interface {
	decide(o Order, id string, payBy time.Time) ([]Event, error)
}

type (
	// Place opens an order. The amount is in the currency's smallest unit.
	Place struct {
		Customer string `json:"customer"`
		Amount   int64  `json:"amount"`
	}
	// Cancel withdraws an order that is not yet paid.
	Cancel struct{}
	// Settle tells an order how its payment has ended. Only the saga sends it.
	Settle struct{ As Stage }
)

// Event is one of Placed and Closed. It is stored and published under its type's name.
type Event interface{ apply(Order) Order }

type (
	// Placed records a new order, and the time by which it must be paid.
	Placed struct {
		Customer string    `json:"customer"`
		Amount   int64     `json:"amount"`
		PayBy    time.Time `json:"pay_by"`
	}
	// Closed records an order's last status.
	Closed struct {
		Status string `json:"status"`
	}
)

func (e Placed) apply(Order) Order   { return Order{"placed", e.Customer, e.Amount} }
func (e Closed) apply(o Order) Order { return Order{e.Status, o.Customer, o.Amount} }

// The rejections.
var (
	errInvalid = errors.New("invalid request")
	errNoOrder = errors.New("no such order")
	errExists  = errors.New("the order exists already")
	errClosed  = errors.New("the order is closed")
)

// validID keeps out what the read model could not store, which would hold it at that event.
var validID = regexp.MustCompile(`^[\w@-][\w@.-]{0,127}$`)

var errID = fmt.Errorf("%w: an order's or a customer's id must match %s", errInvalid, validID)

// Orders is every order, each with an actor of its own.
type Orders = aggregate.Kind[Order, Command, Event]

func orderBehavior(expiry time.Duration) aggregate.Behavior[Order, Command, Event] {
	return aggregate.Behavior[Order, Command, Event]{
		Decide: func(meta aggregate.Meta, o Order, c Command) ([]Event, error) {
			return c.decide(o, meta.Key, meta.Time.Add(expiry))
		},
		Evolve: func(o Order, e Event) Order { return e.apply(o) },
		Events: []Event{Placed{}, Closed{}},
	}
}

func (c Place) decide(o Order, id string, payBy time.Time) ([]Event, error) {
	switch {
	case !validID.MatchString(id) || !validID.MatchString(c.Customer):
		return nil, errID
	case c.Amount < 1:
		return nil, fmt.Errorf("%w: the amount must be at least 1", errInvalid)
	case o.Status != "":
		return nil, errExists
	}
	return []Event{Placed{c.Customer, c.Amount, payBy}}, nil
}

func (Cancel) decide(o Order, _ string, _ time.Time) ([]Event, error) { return o.close("cancelled") }

func (c Settle) decide(o Order, _ string, _ time.Time) ([]Event, error) { return o.close(string(c.As)) }

// close settles every race between a payment, its expiry and a cancellation: the first one wins.
func (o Order) close(status string) ([]Event, error) {
	switch o.Status {
	case "":
		return nil, errNoOrder
	case "placed":
		return []Event{Closed{status}}, nil
	}
	return nil, fmt.Errorf("%w: it is %s", errClosed, o.Status)
}
