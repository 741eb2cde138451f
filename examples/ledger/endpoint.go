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

var errBody = errors.New("the body must be a JSON object")

// readJSON returns a request's body. A client that sends a bad one is shown the example.
func readJSON[T any](r *http.Request, example string) (body T, err error) {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		if cause := context.Cause(r.Context()); errors.Is(cause, supervisor.ErrStopping) {
			return body, cause
		}
		return body, fmt.Errorf("%w: %w", errBody, err)
	}
	err = json.Unmarshal(data, &body)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field == "amount" {
		return body, errAmount
	} else if err != nil {
		return body, fmt.Errorf("%w such as %s", errBody, example)
	}
	return body, nil
}

// endpoint is a handler that returns its answer, which goes out as JSON, or an error.
type endpoint[T any] struct {
	status int
	answer func(*http.Request) (T, error)
}

func answer[T any](status int, f func(*http.Request) (T, error)) http.Handler {
	return endpoint[T]{status, f}
}

func (e endpoint[T]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, err := e.answer(r)
	if err == nil {
		w.WriteHeader(e.status)
		_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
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
	case is(errBody, errAmount, errSameAccount, actors.ErrBadKey, aggregate.ErrBadRequest):
		return http.StatusBadRequest, err.Error()
	case is(errNoAccount, errNoTransfer):
		return http.StatusNotFound, err.Error()
	case is(actors.ErrRejected):
		return http.StatusConflict, err.Error()
	case is(aggregate.ErrIDReused):
		return http.StatusUnprocessableEntity, "this Idempotency-Key was used before, for a different request"
	case is(actors.ErrMaybeHandled, resources.ErrOutcomeUnknown, policy.ErrUnavailable, shutdown.ErrForced):
		return http.StatusServiceUnavailable, "the outcome is unknown: repeat the request with the same Idempotency-Key"
	case is(actors.ErrNotHandled, supervisor.ErrStopping, context.Canceled):
		return http.StatusServiceUnavailable, "the ledger is stopping or overloaded, and nothing was changed"
	}
	return http.StatusInternalServerError, "internal error"
}
