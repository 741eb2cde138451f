//go:build integration

package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/inspecttest"
	"github.com/lull-go/lull/supervisor/inspect"
)

// serve starts a service with its page mounted under a path, and returns the handler and that URL.
func serve(s *inspecttest.Service) (http.Handler, string) {
	page := inspect.New(s.Root, inspect.Config{Token: inspecttest.Token})
	server := inspect.Listen(s.Root, "127.0.0.1:0", http.StripPrefix("/admin", page))
	s.Start()
	return page, fmt.Sprintf("http://%s/admin/", server.Addr())
}

func TestAPoisonedKeyIsFoundDeadLetteredAndRedrivenOnThePage(t *testing.T) {
	const key, failure, poison = `<img src=x onerror="alert(1)">`, "</td><script>alert(2)</script>", "poison <i>secret</i>"
	s := inspecttest.New(t)
	s.Failure = errors.New(failure)
	_, url := serve(s)
	b := open(t, url)
	b.sees("#phase", "running")

	s.Poison(key, poison)
	s.Publish(key, "next")
	b.sees("#stuck .key", key)
	b.sees("#stuck .error", failure)
	b.sees("#events .tag", "park")
	assert.Zero(t, b.count("#stuck button:enabled"))
	b.giveToken("wrong")
	b.sees("#notice", "The token is wrong")
	assert.Zero(t, b.count("#stuck button:enabled"))

	b.unlock()
	b.click("#stuck .dead-letter")
	b.sees("#letters .key", key)
	s.Await(func() bool { return len(s.Handled()) == 1 })
	b.sees("#total-failing", "0")
	assert.Zero(t, b.count("#stuck td"))
	assert.NotContains(t, run(b, chromedp.Evaluate[string]("document.body.textContent")), "secret")

	b.click("#letters .view")
	b.sees("#letter-payload", poison)
	b.click("#letter button")
	b.click("#letters .redrive")
	b.sees("#notice", "Redrive failed: "+failure)
	assert.Zero(t, b.count("body img, body script, body i"), "keys, errors and payloads stay text")

	s.Cure(poison)
	b.click("#letters .redrive")
	b.sees("#notice", "Redrove the letter for "+key)
	b.sees("#letters:not(:has(td))", "")
	assert.Equal(t, []string{"id of next", "id of " + poison}, s.Handled())

	_, err := s.Root.Stop(t.Context())
	require.NoError(t, err)
	b.sees("#offline", "does not answer")
}

func TestAnotherSitesPageCanNeitherReadNorAct(t *testing.T) {
	s := inspecttest.New(t)
	_, url := serve(s)
	s.Poison("a", "poison")
	s.Cure("poison")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") }))
	defer other.Close()

	outcomes := run(open(t, other.URL), chromedp.Evaluate[[]string](fmt.Sprintf(`Promise.allSettled([
		fetch("%[1]sapi/status"),
		fetch("%[1]sapi/retry?kind=order&key=a", {method: "POST", mode: "no-cors"}),
		fetch("%[1]sapi/retry?kind=order&key=a", {method: "POST", headers: {Authorization: "Bearer %[2]s"}}),
		fetch("/"),
	]).then((all) => all.map((one) => one.status))`, url, inspecttest.Token), chromedp.EvalAwaitPromise))
	assert.Equal(t, []string{"rejected", "rejected", "rejected", "fulfilled"}, outcomes)
	assert.Empty(t, s.Handled())
}

func TestThePageStaysQuickWithAMillionKeys(t *testing.T) {
	const million = 1_000_000
	s := inspecttest.New(t)
	idle := actors.Func[int, struct{}](func(context.Context, int) (struct{}, error) { return struct{}{}, nil })
	many := actors.New(s.Root, "many", func(string) actors.Func[int, struct{}] { return idle }, actors.Config{MaxResident: 2 * million, IdleTimeout: time.Hour})
	page, url := serve(s)
	s.Poison("needle", "poison")
	// The best of many tries is the work itself, however busy the machine is.
	cost := func(keys int) time.Duration {
		for n := range keys {
			require.NoError(t, many.Tell(context.Background(), strconv.Itoa(n), n))
		}
		s.Await(func() bool { return many.Stats().Queued == 0 })
		best := time.Hour
		for range 50 {
			began, response := time.Now(), httptest.NewRecorder()
			page.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://localhost/api/status", nil))
			best = min(best, time.Since(began))
			require.Equal(t, http.StatusOK, response.Code)
		}
		return best
	}
	few, all := cost(1000), cost(million)
	t.Logf("a status takes %v with a thousand keys, and %v with a million", few, all)
	assert.Less(t, all, 10*few)

	b := open(t, url)
	b.sees("#total-resident", "1,000,001")
	b.sees("#stuck .key", "needle")
	assert.Less(t, b.count("*"), 500)
}
