//go:build integration

package ledger_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/inspectapi"
	"github.com/lull-go/lull/internal/inspecttest"
	"github.com/lull-go/lull/supervisor/inspect"
)

func TestTheAdminPortShowsTheLedgerAndKnowsTheEnvironmentsToken(t *testing.T) {
	t.Setenv(inspect.TokenVariable, inspecttest.Token)
	l := serve(t, t.TempDir(), "--admin", anyPort)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, l.Await(`admin page on (\S+)\n`)+"/api/status", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+inspecttest.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	var status inspectapi.Status
	require.NoError(t, json.NewDecoder(response.Body).Decode(&status))
	require.NoError(t, response.Body.Close())
	require.Equal(t, inspectapi.Unlocked, status.Access)
	require.Contains(t, status.Components, "kind account")
	l.stop()
}
