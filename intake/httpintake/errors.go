package httpintake

import (
	"context"
	"errors"
	"fmt"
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

// Error answers a request that has failed, in plain text, as [Explain] says. A 503 has a
// Retry-After. An internal error, or a dependency's failure, is logged to the server's ErrorLog.
func Error(w http.ResponseWriter, r *http.Request, err error) {
	status, text := Explain(err)
	if status == http.StatusServiceUnavailable {
		askToRetry(w)
	}
	if status == http.StatusInternalServerError || errors.Is(err, policy.ErrUnavailable) {
		if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.ErrorLog != nil {
			server.ErrorLog.Printf("a request to %q failed: %v", r.Pattern, err)
		} else {
			slog.WarnContext(r.Context(), "a request failed", "route", r.Pattern, "error", err)
		}
	}
	http.Error(w, text, status)
}

// Explain says what a client is told of the error of a send, a read or a write:
//
//	400  a bad key or request id
//	409  a rejection, or another version than the one expected
//	413  a body, or what it would store, is over its limit
//	422  a request id that was used for another command
//	503  a stop, an overload, a timeout or an outage: the request may be repeated under its id
//	500  anything else, a panic included
//
// Only a 400 and a 409 have the error's own text, so no other failure shows its details.
func Explain(err error) (status int, text string) {
	const repeat = ": repeat the request with the same Idempotency-Key"
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch body, tooLong := errors.AsType[*http.MaxBytesError](err); {
	case tooLong:
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d bytes", body.Limit)
	case is(actors.ErrBadKey, aggregate.ErrBadRequest):
		return http.StatusBadRequest, err.Error()
	case is(actors.ErrRejected, aggregate.ErrVersion):
		return http.StatusConflict, err.Error()
	case is(actors.ErrMaybeHandled, resources.ErrOutcomeUnknown, policy.ErrUnavailable, shutdown.ErrForced):
		return http.StatusServiceUnavailable, "the outcome is unknown" + repeat
	case is(aggregate.ErrIDReused):
		return http.StatusUnprocessableEntity, "this Idempotency-Key was used before, for a different request"
	case is(resources.ErrTooLarge):
		return http.StatusRequestEntityTooLarge, "the request is too large to store"
	case is(actors.ErrNotHandled, actors.ErrFull, resources.ErrFull,
		supervisor.ErrStopping, supervisor.ErrNotStarted, context.Canceled, context.DeadlineExceeded):
		// This does not say that nothing was changed: an earlier send of the same request may have run.
		return http.StatusServiceUnavailable, "the service is stopping or overloaded" + repeat
	}
	return http.StatusInternalServerError, "internal error"
}

func askToRetry(w http.ResponseWriter) { w.Header().Set("Retry-After", "1") }
