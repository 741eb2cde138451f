package httpintake_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestEachErrorHasItsAnswerAndOnlyTheClientsOwnShowDetails(t *testing.T) {
	const own = "" // the error's own text
	for _, row := range []struct {
		status int
		text   string
		errs   []error
	}{
		{400, own, []error{actors.ErrBadKey, aggregate.ErrBadRequest, errors.Join(actors.ErrNotHandled, actors.ErrBadKey)}},
		{409, own, []error{actors.Reject(errors.New("sold out")), actors.Reject(context.DeadlineExceeded), aggregate.ErrVersion}},
		{413, "the body is over the limit of 7 bytes", []error{&http.MaxBytesError{Limit: 7}}},
		{413, "the request is too large to store", []error{resources.ErrTooLarge}},
		{422, "this Idempotency-Key was used before, for a different request", []error{aggregate.ErrIDReused}},
		{503, "the outcome is unknown: repeat the request with the same Idempotency-Key", []error{
			actors.ErrMaybeHandled, resources.ErrOutcomeUnknown, policy.ErrUnavailable, shutdown.ErrForced,
			errors.Join(actors.ErrMaybeHandled, supervisor.ErrStopping), errors.Join(actors.ErrMaybeHandled, resources.ErrTooLarge),
		}},
		{503, "the service is stopping or overloaded: repeat the request with the same Idempotency-Key", []error{
			actors.ErrNotHandled, actors.ErrFull, resources.ErrFull,
			supervisor.ErrStopping, supervisor.ErrNotStarted, context.Canceled, context.DeadlineExceeded,
		}},
		{500, "internal error", []error{errors.New("no such table"), &policy.PanicError{Value: "nil map"}, actors.ErrCycle}},
	} {
		for _, cause := range row.errs {
			err, want := fmt.Errorf("details: %w", cause), row.text
			if want == own {
				want = err.Error()
			}
			status, text := httpintake.Explain(err)
			assert.Equal(t, row.status, status, err)
			assert.Equal(t, want, text)
		}
	}
}

// lines is a log, with an element for each write.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestAFailureThatTheClientCannotSeeGoesToTheRootsLog(t *testing.T) {
	logged, failures := make(lines, 64), make(chan error, 1)
	logger := slog.New(slog.NewTextHandler(logged, &slog.HandlerOptions{Level: slog.LevelWarn}))
	r := &rig{t: t, root: supervisor.New(supervisor.Config{Logger: logger})}
	t.Cleanup(func() { _, _ = r.root.Force() })
	client := r.serve(func(w http.ResponseWriter, r *http.Request) { httpintake.Error(w, r, <-failures) }).dial()
	answerTo := func(err error) answer {
		failures <- err
		return client.send(get).answer()
	}

	assert.Equal(t, answer{status: 409, body: "sold out\n"}, answerTo(actors.Reject(errors.New("sold out"))))
	assert.Equal(t, "1", answerTo(actors.ErrFull).retryAfter)
	require.Empty(t, logged)

	assert.Equal(t, answer{status: 500, body: "internal error\n"}, answerTo(errors.New("no such table")))
	assert.Equal(t, "1", answerTo(policy.Unavailable(errors.New("no route to host"))).retryAfter)
	require.Len(t, logged, 2)
	assert.Contains(t, <-logged, "no such table")
	assert.Contains(t, <-logged, "no route to host")
}

func TestWithNoServerAFailureGoesToTheDefaultLog(t *testing.T) {
	logged := make(lines, 64)
	defer log.SetOutput(log.Writer())
	log.SetOutput(logged)
	httpintake.Error(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil), errors.New("no such table"))
	require.Len(t, logged, 1)
	assert.Contains(t, <-logged, "no such table")
}
