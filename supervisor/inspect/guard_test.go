package inspect_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/inspecttest"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/inspect"
)

func TestNoPayloadIsShownAndNoActionTakenWithoutTheTokenOrFromAnotherSite(t *testing.T) {
	for name, c := range map[string]struct {
		cfg     inspect.Config
		headers []string
		refusal int
	}{
		"no token is set":         {inspect.Config{}, nil, http.StatusForbidden},
		"an empty one matches it": {inspect.Config{}, []string{"Authorization", "Bearer "}, http.StatusForbidden},
		"none is brought":         {withToken, []string{"Authorization", ""}, http.StatusUnauthorized},
		"it is wrong":             {withToken, []string{"Authorization", "Bearer " + inspecttest.Token + "x"}, http.StatusUnauthorized},
		"another site":            {withToken, []string{"Sec-Fetch-Site", "cross-site"}, http.StatusForbidden},
		"another port":            {withToken, []string{"Origin", "http://localhost:8080"}, http.StatusForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, c.cfg, func(t *testing.T, r rig) {
				r.Start()
				r.Bury("buried", "poison secret")
				r.Poison("stuck", "poison secret")
				r.Cure("poison secret")
				id := r.letters()[0].ID

				for _, action := range []string{"retry", "dead-letter", "redrive", "discard"} {
					path := "/api/" + action + "?kind=order&key=stuck&id=" + id
					assert.Equal(t, c.refusal, r.send(http.MethodPost, path, c.headers...).Code, action)
					assert.Equal(t, http.StatusMethodNotAllowed, r.send(http.MethodGet, path, c.headers...).Code, action)
				}
				assert.Empty(t, r.Handled())
				assert.Len(t, r.letters(), 1)

				for _, path := range []string{"status", "letters", "letter?id=" + id} {
					anonymous := r.send(http.MethodGet, "/api/"+path, "Authorization", "")
					assert.NotContains(t, anonymous.Body.String(), "secret")
					assert.NotContains(t, r.send(http.MethodGet, "/api/"+path, c.headers...).Header(), "Access-Control-Allow-Origin")
				}
			})
		})
	}
}

func TestOnlyAddressesLocalhostAndListedNamesAreAnswered(t *testing.T) {
	bubble(t, inspect.Config{Token: inspecttest.Token, Hosts: []string{"admin.example"}}, func(t *testing.T, r rig) {
		r.Start()
		for host, want := range map[string]int{
			"127.0.0.1:9090": 200, "[::1]:9090": 200, "192.0.2.1": 200, "LocalHost": 200, "Admin.Example:443": 200,
			"rebound.example:9090": 403, "localhost.example": 403, "127.0.0.1.example": 403, "x.admin.example": 403, ":9090": 403,
		} {
			for _, path := range []string{"/", "/page.js", "/api/status", "/api/letters"} {
				assert.Equal(t, want, r.send(http.MethodGet, path, "Host", host).Code, host+path)
			}
		}
		assert.Contains(t, r.send(http.MethodGet, "/").Header().Get("Content-Security-Policy"), "frame-ancestors 'none'")
	})
}

func TestMistakesComeBackFromStartWithoutTheToken(t *testing.T) {
	for _, token := range []string{"hunter2", inspecttest.Token + "\n"} {
		root := supervisor.New(supervisor.Config{})
		inspect.Listen(root, "", inspect.New(root, inspect.Config{Token: token, Hosts: []string{"admin.example:80"}}))
		err := root.Start(t.Context())
		require.ErrorIs(t, err, supervisor.ErrInvalid)
		for _, want := range []string{"Config.Token", "Config.Hosts", "needs an address"} {
			assert.ErrorContains(t, err, want)
		}
		assert.NotContains(t, err.Error(), token)
	}
}
