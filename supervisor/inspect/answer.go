package inspect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/inspectapi"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// answer serves what read returns, as JSON.
func answer[T any](read func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := read(r); err != nil {
			fail(w, err)
		} else {
			write(w, http.StatusOK, body)
		}
	})
}

func write[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

// refusal is an error that is the request's own fault.
type refusal struct {
	status int
	error
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch refused, ok := errors.AsType[refusal](err); {
	case ok:
		status = refused.status
	case errors.Is(err, actors.ErrNoLetter):
		status = http.StatusNotFound
	case errors.Is(err, actors.ErrNotStuck), errors.Is(err, actors.ErrNoSink):
		status = http.StatusConflict
	case errors.Is(err, supervisor.ErrNotStarted), errors.Is(err, supervisor.ErrStopping), errors.Is(err, policy.ErrUnavailable):
		status = http.StatusServiceUnavailable
	}
	write(w, status, inspectapi.Failure{Error: errorText(err)})
}

func limitOf(r *http.Request) (int, error) {
	given := cmp.Or(r.URL.Query().Get("limit"), "20")
	limit, err := strconv.Atoi(given)
	if err != nil || limit < 1 || limit > inspectapi.MaxLimit {
		return 0, refusal{http.StatusBadRequest, fmt.Errorf("the limit is %q: it must be from 1 to %d", given, inspectapi.MaxLimit)}
	}
	return limit, nil
}
