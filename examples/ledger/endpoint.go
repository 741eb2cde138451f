package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

var errBody = errors.New("the body must be a JSON object")

// readJSON returns a request's body. A client that sends a bad one is shown the example.
func readJSON[T any](r *http.Request, example string) (body T, err error) {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		if cause := context.Cause(r.Context()); errors.Is(cause, supervisor.ErrStopping) || errors.Is(cause, shutdown.ErrForced) {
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
	status, text = httpintake.Explain(err)
	switch {
	case errors.Is(err, errBody), errors.Is(err, errAmount), errors.Is(err, errSameAccount):
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, errNoAccount), errors.Is(err, errNoTransfer):
		return http.StatusNotFound, err.Error()
	case status == http.StatusServiceUnavailable && errors.Is(err, actors.ErrNotHandled): // a request makes only one send
		return status, "the ledger is stopping or overloaded, and nothing was changed"
	}
	return status, text
}
