package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnSQLiteAPaymentForACancelledOrderIsRefunded(t *testing.T) {
	calls := make(chan string, 2)
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if calls <- r.URL.Path + " " + string(body); r.URL.Path == "/charges" {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	defer bank.Close()
	root := supervisor.New(supervisor.Config{})
	routes := assemble(root, config{
		Listen: "127.0.0.1:0", Database: filepath.Join(t.TempDir(), "orders.db"), Expiry: expiry,
		Gateway: url.URL{Scheme: "http", Host: bank.Listener.Addr().String()}, GatewayToken: "secret",
	}).routes()
	require.NoError(t, root.Start(t.Context()))
	defer func() {
		_, err := root.Stop(context.Background())
		assert.NoError(t, err)
	}()
	expect := func(status int, want, method, path, body string, header ...string) {
		t.Helper()
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body))
		if len(header) > 0 {
			r.Header.Set(header[0], header[1])
		}
		routes.ServeHTTP(w, r)
		require.Equal(t, status, w.Code, w.Body.String())
		require.Contains(t, w.Body.String(), want)
	}

	const order = `{"customer":"c-1","amount":5}`
	expect(200, "[]", "GET", "/customers/c-1/orders", "")
	expect(404, "no such order", "GET", "/orders/o-1", "")
	expect(404, "no such order", "POST", "/payments/o-1/paid", "", "Authorization", "Bearer secret")
	expect(400, "the body must be", "PUT", "/orders/o-1", `{"amount":0.5}`)
	expect(400, "must match", "GET", "/customers/c%00/orders", "")
	expect(200, `"placed"`, "PUT", "/orders/o-1", order, "Idempotency-Key", "k")
	expect(200, `"placed"`, "PUT", "/orders/o-1", order, "Idempotency-Key", "k")
	expect(422, "used before", "POST", "/orders/o-1/cancel", "", "Idempotency-Key", "k")
	expect(409, "exists already", "PUT", "/orders/o-1", order)
	require.Equal(t, `/charges {"order":"o-1","amount":5}`, <-calls)

	expect(200, `"cancelled"`, "POST", "/orders/o-1/cancel", "")
	expect(200, `[{"id":"o-1","amount":5,"status":"cancelled"}]`, "GET", "/customers/c-1/orders", "")
	expect(200, "[]", "GET", "/customers/c-1/orders?after=o-1", "")
	expect(403, "only the gateway", "POST", "/payments/o-1/paid", "", "Authorization", "Bearer wrong")
	expect(200, `"paid"`, "POST", "/payments/o-1/paid", "", "Authorization", "Bearer secret")
	require.Equal(t, `/refunds {"order":"o-1"}`, <-calls)
	expect(200, `"cancelled"`, "GET", "/orders/o-1", "")
}

func TestOnlyAFailureThatMayPassAsksForARetry(t *testing.T) {
	for failure, want := range map[error]string{actors.ErrFull: "503 1", &policy.PanicError{Value: "nil map"}: "500 "} {
		mux, w := http.NewServeMux(), httptest.NewRecorder()
		handle(mux, "GET /", func(*http.Request) (Order, error) { return Order{}, failure })
		mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		assert.Equal(t, want, fmt.Sprint(w.Code, " ", w.Header().Get("Retry-After")))
		assert.NotContains(t, w.Body.String(), failure.Error())
	}
}

func TestARecordCannotSettleAnOrder(t *testing.T) {
	_, err := decodeCommand(&intake.Record{Value: []byte(`{"type": "settle", "as": "paid"}`)})
	assert.ErrorIs(t, err, policy.ErrUnknownType)
}
