package admin_test

import (
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/examples/internal/admin"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnePortServesThePageAndTheMetrics(t *testing.T) {
	root, server, err := admin.NewRoot("127.0.0.1:0", supervisor.Config{})
	require.NoError(t, err)
	defer func() { _, _ = root.Force() }()
	echo := actors.Func[int, int](func(_ context.Context, n int) (int, error) { return n, nil })
	kind := actors.New(root, "echo", func(string) actors.Func[int, int] { return echo }, actors.Config{})
	require.NoError(t, root.Start(t.Context()))
	_, err = kind.Ask(t.Context(), "key", 1)
	require.NoError(t, err)

	get := func(path string) string {
		response, err := http.Get("http://" + server.Addr().String() + path)
		require.NoError(t, err)
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
		return string(body)
	}
	assert.Contains(t, get("/"), "<title>")
	metrics := get("/metrics")
	assert.Regexp(t, `messaging_process_duration_seconds_count\{lull_kind="echo".*\} 1\n`, metrics)
	for _, name := range []string{"lull_kind_failing", "lull_kind_breaker_open", "lull_kind_dead_letters_total"} {
		assert.Contains(t, metrics, "\n"+name+`{lull_kind="echo"`)
	}
}

func TestTheMetricsAreRefusedUnderAnotherSitesName(t *testing.T) {
	root, server, err := admin.NewRoot("127.0.0.1:0", supervisor.Config{})
	require.NoError(t, err)
	defer func() { _, _ = root.Force() }()
	require.NoError(t, root.Start(t.Context()))

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+server.Addr().String()+"/metrics", nil)
	require.NoError(t, err)
	request.Host = "other.example"
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusForbidden, response.StatusCode)
}
