package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/supervisor/policy"
)

// decodeCommand reads a Kafka record, whose key is the order's id.
func decodeCommand(r *intake.Record) (Command, error) {
	c, err := intake.JSON[struct {
		Type string
		Place
	}](r)
	switch {
	case err != nil:
		return nil, err
	case c.Type == "place":
		return c.Place, nil
	case c.Type == "cancel":
		return Cancel{}, nil
	case c.Type == "":
		return nil, errors.New("the command has no type")
	}
	return nil, policy.ErrUnknownType // a newer release may know it, so it holds back its own order
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	handle(mux, "PUT /orders/{id}", func(r *http.Request) (Order, error) {
		var c Place
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return Order{}, err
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
		status := statusOf(err)
		if status == http.StatusServiceUnavailable {
			slog.Warn("a request failed", "route", route, "error", err)
			err = errors.New("the outcome is unknown: repeat the request with the same Idempotency-Key")
		}
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]string{"error": err.Error()})
	})
}

func statusOf(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errInvalid), errors.Is(err, actors.ErrBadKey), errors.Is(err, aggregate.ErrBadRequest):
		return http.StatusBadRequest
	case errors.Is(err, errToken):
		return http.StatusForbidden
	case errors.Is(err, errNoOrder):
		return http.StatusNotFound
	case errors.Is(err, actors.ErrRejected):
		return http.StatusConflict
	case errors.Is(err, aggregate.ErrIDReused):
		return http.StatusUnprocessableEntity
	}
	return http.StatusServiceUnavailable
}
