package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"

	"github.com/lull-go/lull/actors/aggregate"
)

const idempotencyKey = "Idempotency-Key"

var errNoTransfer = errors.New("no such transfer")

func (l *Ledger) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /accounts/{id}/deposit", answer(http.StatusOK, l.move(Deposit)))
	mux.Handle("POST /accounts/{id}/withdraw", answer(http.StatusOK, l.move(Withdraw)))
	mux.Handle("GET /accounts/{id}", answer(http.StatusOK, l.readAccount))
	mux.Handle("POST /transfers", answer(http.StatusAccepted, l.beginTransfer))
	mux.Handle("GET /transfers/{id}", answer(http.StatusOK, l.readTransfer))
	mux.Handle("GET /totals", answer(http.StatusOK, l.readTotals))
	return http.NewCrossOriginProtection().Handler(mux) // no other site's page may move money
}

// patient waits for a command's outcome even past the last call of a stop, so that the client
// learns it.
func patient(r *http.Request) context.Context { return context.WithoutCancel(r.Context()) }

// statement is the answer about an account.
type statement struct {
	Balance int64 `json:"balance"`
	Version int64 `json:"version"`
}

func (l *Ledger) move(operation Operation) func(*http.Request) (statement, error) {
	return func(r *http.Request) (statement, error) {
		body, err := readJSON[money](r, `{"amount": 5}`)
		if err = cmp.Or(err, checkAmount(body.Amount)); err != nil {
			return statement{}, err
		}
		result, err := l.accounts.Ask(patient(r), r.PathValue("id"), Command{operation, body.Amount},
			aggregate.RequestID(r.Header.Get(idempotencyKey)))
		return statement{result.State.Balance, result.Version}, err
	}
}

func (l *Ledger) readAccount(r *http.Request) (statement, error) {
	result, err := l.accounts.Read(r.Context(), r.PathValue("id"))
	if err == nil && result.Version == 0 {
		err = errNoAccount
	}
	return statement{result.State.Balance, result.Version}, err
}

// receipt is the answer about a transfer.
type receipt struct {
	ID string `json:"id"`
	Transfer
}

func (l *Ledger) beginTransfer(r *http.Request) (receipt, error) {
	order, err := readJSON[Order](r, `{"from": "a", "to": "b", "amount": 5}`)
	if err = cmp.Or(err, order.validate()); err != nil {
		return receipt{}, err
	}
	// One id names the saga, its first request and the flow that its accounts' events belong to.
	id := cmp.Or(r.Header.Get(idempotencyKey), rand.Text())
	result, err := l.transfers.Ask(patient(r), id, Transfer{Order: order, Status: StatusRequested},
		aggregate.RequestID(id), aggregate.CausedBy(id, id))
	return receipt{id, result.State}, err
}

func (l *Ledger) readTransfer(r *http.Request) (receipt, error) {
	result, err := l.transfers.Read(r.Context(), r.PathValue("id"))
	if err == nil && result.Version == 0 {
		err = errNoTransfer
	}
	return receipt{r.PathValue("id"), result.State}, err
}

func (l *Ledger) readTotals(r *http.Request) (totals Totals, err error) {
	err = l.totals.Read(r.Context(), func(t Totals) { totals = Totals{t.Accounts, t.balance()} })
	return totals, err
}
