package inspect_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/internal/inspectapi"
	"github.com/lull-go/lull/internal/inspecttest"
	"github.com/lull-go/lull/supervisor/inspect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var withToken = inspect.Config{Token: inspecttest.Token}

// rig is a service and its handler, on a virtual clock. Its requests bring the token.
type rig struct {
	*inspecttest.Service
	t       *testing.T
	handler http.Handler
}

func bubble(t *testing.T, cfg inspect.Config, test func(*testing.T, rig)) {
	fakeclock.Test(t, func(t *testing.T) {
		s := inspecttest.New(t)
		test(t, rig{s, t, inspect.New(s.Root, cfg)})
	})
}

// send serves a request, after each pair of a header's name and value has been set on it.
func (r rig) send(method, path string, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, "http://localhost:9090"+path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+inspecttest.Token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	r.handler.ServeHTTP(response, request)
	synctest.Wait()
	return response
}

func get[T any](r rig, path string) (answer T) {
	response := r.send(http.MethodGet, "/api/"+path)
	require.Equal(r.t, http.StatusOK, response.Code, response.Body)
	require.NoError(r.t, json.Unmarshal(response.Body.Bytes(), &answer))
	return answer
}

func (r rig) status() inspectapi.Status    { return get[inspectapi.Status](r, "status") }
func (r rig) letters() []inspectapi.Letter { return get[inspectapi.Letters](r, "letters").Letters }

func (r rig) onKey(action, key string) int {
	return r.send(http.MethodPost, "/api/"+action+"?kind=order&key="+url.QueryEscape(key)).Code
}

func (r rig) onLetter(action, id string) int {
	return r.send(http.MethodPost, "/api/"+action+"?id="+url.QueryEscape(id)).Code
}
