package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func routes(accounts *Accounts) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /accounts/{id}/deposit", move(accounts, Deposit))
	mux.Handle("POST /accounts/{id}/withdraw", move(accounts, Withdraw))
	mux.Handle("GET /accounts/{id}", read(accounts))
	return http.NewCrossOriginProtection().Handler(mux) // no other site's page may move money
}

// statement is the answer about an account.
type statement struct {
	Balance int64 `json:"balance"`
	Version int64 `json:"version"`
}

func move(accounts *Accounts, operation Operation) endpoint[statement] {
	return func(r *http.Request) (statement, error) {
		body, err := readJSON[struct{ Amount int64 }](r)
		if err != nil {
			return statement{}, err
		}
		command := Command{Type: operation, Amount: body.Amount}
		if err := command.validate(); err != nil {
			return statement{}, err
		}
		// Wait for the outcome even past the last call of a stop, so that the client learns it.
		ctx := context.WithoutCancel(r.Context())
		result, err := accounts.Ask(ctx, r.PathValue("id"), command, aggregate.RequestID(r.Header.Get("Idempotency-Key")))
		return statement{result.State.Balance, result.Version}, err
	}
}

func read(accounts *Accounts) endpoint[statement] {
	return func(r *http.Request) (statement, error) {
		result, err := accounts.Read(r.Context(), r.PathValue("id"))
		if err == nil && result.Version == 0 {
			err = errNoAccount
		}
		return statement{result.State.Balance, result.Version}, err
	}
}

var (
	errBody      = errors.New(`the body must be a JSON object such as {"amount": 5}`)
	errNoAccount = errors.New("no such account")
)

func readJSON[T any](r *http.Request) (body T, err error) {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		if cause := context.Cause(r.Context()); errors.Is(cause, supervisor.ErrStopping) {
			return body, cause
		}
		return body, fmt.Errorf("%w: %w", errBody, err)
	}
	err = json.Unmarshal(data, &body)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field == "Amount" {
		return body, errAmount
	} else if err != nil {
		return body, errBody
	}
	return body, nil
}

// endpoint is a handler that returns its answer, which goes out as JSON, or an error.
type endpoint[T any] func(*http.Request) (T, error)

func (e endpoint[T]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	answer, err := e(r)
	if err == nil {
		_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has gone
		return
	}
	status, text := explain(err)
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusInternalServerError || errors.Is(err, policy.ErrUnavailable) {
		slog.Error("a request failed", "route", r.Pattern, "error", err)
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": text})
}

// explain says what a client is told of an error. The details of our own failures stay in the log.
func explain(err error) (status int, text string) {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case is(errBody, errAmount, actors.ErrBadKey, aggregate.ErrBadRequest):
		return http.StatusBadRequest, err.Error()
	case is(errNoAccount):
		return http.StatusNotFound, err.Error()
	case is(actors.ErrRejected):
		return http.StatusConflict, err.Error()
	case is(aggregate.ErrIDReused):
		return http.StatusUnprocessableEntity, "this Idempotency-Key was used before, for a different request"
	case is(actors.ErrMaybeHandled, resources.ErrOutcomeUnknown, policy.ErrUnavailable, shutdown.ErrForced):
		return http.StatusServiceUnavailable, "the outcome is unknown: repeat the request with the same Idempotency-Key"
	case is(actors.ErrNotHandled, supervisor.ErrStopping):
		return http.StatusServiceUnavailable, "the ledger is stopping or overloaded, and nothing was changed"
	}
	return http.StatusInternalServerError, "internal error"
}
