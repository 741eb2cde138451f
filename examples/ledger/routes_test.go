package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/examples/ledger/loadtest"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type bank struct {
	http.Handler
	root *supervisor.Root
}

func newRoot() *supervisor.Root {
	return supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
}

func newBank(t *testing.T) bank {
	root := newRoot()
	return startBank(t, root, newLedger(root, memstore.New(root), nil))
}

func startBank(t *testing.T, root *supervisor.Root, l *Ledger) bank {
	require.NoError(t, root.Start(t.Context()))
	t.Cleanup(func() {
		_, err := root.Stop(context.Background())
		require.NoError(t, err)
	})
	return bank{l.routes(), root}
}

// ask returns the status and the body of the answer, on one line.
func (b bank) ask(method, path, body, key string) string {
	r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Idempotency-Key", key)
	b.ServeHTTP(w, r)
	return fmt.Sprint(w.Code, " ", strings.TrimSpace(w.Body.String()))
}

func (b bank) post(path, body, key string) string {
	return b.ask(http.MethodPost, "/accounts/"+path, body, key)
}
func (b bank) get(id string) string { return b.ask(http.MethodGet, "/accounts/"+id, "", "") }

func TestMoneyComesInAndGoesOut(t *testing.T) {
	b := newBank(t)
	assert.Equal(t, `409 {"error":"insufficient funds"}`, b.post("a/withdraw", `{"amount": 1}`, "first"))
	assert.Equal(t, `404 {"error":"no such account"}`, b.get("a"))
	assert.Equal(t, `404 {"error":"no such account"}`, b.get("never-used"))
	assert.Equal(t, `200 {"balance":5,"version":1}`, b.post("a/deposit", `{"amount": 5}`, ""))
	assert.Equal(t, `409 {"error":"insufficient funds"}`, b.post("a/withdraw", `{"amount": 6}`, ""))
	assert.Equal(t, `200 {"balance":0,"version":2}`, b.post("a/withdraw", `{"amount": 5}`, ""))
	assert.Equal(t, `200 {"balance":0,"version":2}`, b.get("a"))
}

func TestABadRequestChangesNothingAndUsesNoKey(t *testing.T) {
	b := newBank(t)
	for _, body := range []string{
		`{"amount": 0}`, `{"amount": -1}`, `{"amount": 1.5}`, `{"amount": "5"}`, `{"amount": null}`, `{"amount": 1e30}`,
		`{"amount": 9223372036854775808}`, `{"amount": [5]}`, `{}`, `null`, `5`, ``, `{"amount": 5`, `{"amount": 5} {"amount": 6}`,
	} {
		assert.Regexp(t, `^400 .*amount`, b.post("a/deposit", body, "key"), body)
		assert.Regexp(t, `^400 .*amount`, b.post("a/withdraw", body, "key"), body)
	}
	assert.Regexp(t, `^400 .*1025 bytes`, b.post(strings.Repeat("a", 1025)+"/deposit", `{"amount": 5}`, ""))
	assert.Regexp(t, `^400 .*257 bytes`, b.post("a/deposit", `{"amount": 5}`, strings.Repeat("k", 257)))
	assert.Equal(t, `200 {"balance":5,"version":1}`, b.post("a/deposit", `{"amount": 5}`, "key"))
}

func TestABalanceCannotOverflow(t *testing.T) {
	b := newBank(t)
	const full = `200 {"balance":9223372036854775807,"version":1}`
	assert.Equal(t, full, b.post("a/deposit", `{"amount": 9223372036854775807}`, ""))
	assert.Equal(t, `409 {"error":"the balance would overflow"}`, b.post("a/deposit", `{"amount": 1}`, ""))
	assert.Equal(t, full, b.get("a"))
}

func TestAnIdempotencyKeyKeepsItsFirstAnswerAndRefusesOtherContent(t *testing.T) {
	b := newBank(t)
	for range 2 {
		assert.Equal(t, `409 {"error":"insufficient funds"}`, b.post("a/withdraw", `{"amount": 5}`, "out"))
		assert.Equal(t, `200 {"balance":5,"version":1}`, b.post("a/deposit", `{"amount": 5}`, "in"))
	}
	assert.Regexp(t, `^422 .*Idempotency-Key`, b.post("a/deposit", `{"amount": 6}`, "in"))
	assert.Regexp(t, `^422 .*Idempotency-Key`, b.post("a/withdraw", `{"amount": 5}`, "in"))
	assert.Equal(t, `200 {"balance":5,"version":1}`, b.get("a"))
}

func TestAStoppedLedgerAnswers503(t *testing.T) {
	b := newBank(t)
	_, err := b.root.Stop(t.Context())
	require.NoError(t, err)
	assert.Regexp(t, `^503 .*nothing was changed`, b.post("a/deposit", `{"amount": 5}`, ""))
}

func TestTheDemosCheckCatchesLostAndRepeatedCommands(t *testing.T) {
	type tamper func(http.Handler, http.ResponseWriter, *http.Request)
	for name, c := range map[string]struct {
		tamper tamper
		want   error
	}{
		"honest": {http.Handler.ServeHTTP, nil},
		"lost":   {func(http.Handler, http.ResponseWriter, *http.Request) {}, loadtest.ErrMismatch},
		"repeated": {func(h http.Handler, w http.ResponseWriter, r *http.Request) {
			h.ServeHTTP(w, r)
			h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/accounts/load-0/deposit", strings.NewReader(`{"amount": 1}`)))
		}, loadtest.ErrMismatch},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBank(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Idempotency-Key") == "command-7" {
					c.tamper(b, w, r)
				} else {
					b.ServeHTTP(w, r)
				}
			}))
			defer server.Close()
			load := loadtest.New(50, 5)
			require.NoError(t, load.Send(t.Context(), server.URL, func(int) {}))
			require.Equal(t, 50, load.Tally().Answered())
			require.ErrorIs(t, load.Check(t.Context(), server.URL), c.want)
		})
	}
}
