package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/httpintake"
)

// decodeCommand reads a Kafka record, whose key is the order's id. Only the saga may send Settle.
var decodeCommand = intake.JSONByType(map[string]Command{"place": Place{}, "cancel": Cancel{}})

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	handle(mux, "PUT /orders/{id}", func(r *http.Request) (Order, error) {
		var c Place
		body, err := io.ReadAll(r.Body)
		if err != nil { // the client's doing, unless a stop has cancelled the request
			return Order{}, cmp.Or(context.Cause(r.Context()), fmt.Errorf("%w: %w", errInvalid, err))
		}
		if json.Unmarshal(body, &c) != nil {
			return Order{}, fmt.Errorf(`%w: the body must be like {"customer": "c-1", "amount": 5}`, errInvalid)
		}
		return s.ask(r, c)
	})
	handle(mux, "POST /orders/{id}/cancel", func(r *http.Request) (Order, error) { return s.ask(r, Cancel{}) })
	handle(mux, "GET /orders/{id}", func(r *http.Request) (Order, error) {
		result, err := s.orders.Read(r.Context(), r.PathValue("id"))
		if err == nil && result.Version == 0 {
			err = errNoOrder
		}
		return result.State, err
	})
	handle(mux, "GET /customers/{id}/orders", func(r *http.Request) ([]listed, error) {
		customer, after := r.PathValue("id"), r.URL.Query().Get("after")
		if !validID.MatchString(customer) || after != "" && !validID.MatchString(after) {
			return nil, errID
		}
		if err := s.listing.Wait(r.Context()); err != nil { // for every order so far, from any process
			return nil, err
		}
		return ordersOf(r.Context(), s.store.DB(), customer, after)
	})
	handle(mux, "POST /payments/{id}/paid", func(r *http.Request) (Payment, error) {
		if !s.bank.sent(r) {
			return Payment{}, errToken
		}
		result, err := s.payments.Ask(r.Context(), r.PathValue("id"), Payment{Stage: Paid})
		return result.State, err
	})
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s *service) ask(r *http.Request, c Command) (Order, error) {
	result, err := s.orders.Ask(r.Context(), r.PathValue("id"), c, aggregate.RequestID(r.Header.Get("Idempotency-Key")))
	return result.State, err
}

var errToken = errors.New("only the gateway may report a payment")

// handle serves a function's answer, or its error, as JSON.
func handle[T any](mux *http.ServeMux, route string, answer func(*http.Request) (T, error)) {
	mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		result, err := answer(r)
		if err == nil {
			_ = json.NewEncoder(w).Encode(result) // it fails only if the client has gone
			return
		}
		status, text := explain(err)
		if status >= http.StatusInternalServerError {
			slog.Warn("a request failed", "route", route, "error", err)
		}
		if status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]string{"error": text})
	})
}

func explain(err error) (status int, text string) {
	switch {
	case errors.Is(err, errInvalid):
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, errToken):
		return http.StatusForbidden, err.Error()
	case errors.Is(err, errNoOrder):
		return http.StatusNotFound, err.Error()
	}
	return httpintake.Explain(err)
}
