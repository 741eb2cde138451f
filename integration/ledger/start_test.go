//go:build integration

package ledger_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/examples/ledger/loadtest"
)

// refused returns the output of a ledger that must fail without ever being ready.
func refused(t *testing.T, addr, data string, flags ...string) string {
	t.Helper()
	p := run(t, append([]string{"serve", "--listen", addr, "--data", data}, flags...)...)
	require.Positive(t, p.Wait())
	require.NotContains(t, p.Output(), "listening on")
	require.NotContains(t, p.Output(), "panic")
	return p.Output()
}

func TestAPortInUseIsNamedAndItsOwnerGoesOn(t *testing.T) {
	data := t.TempDir()
	owner := serve(t, data)
	assert.Contains(t, refused(t, owner.addr, data), owner.addr+": bind: address already in use")
	owner.exercise()
}

func TestTwoProcessesOnOneDataFolderKeepOneSetOfBooks(t *testing.T) {
	data, load := t.TempDir(), loadtest.New(500, 20)
	pair := []ledger{serve(t, data), serve(t, data)}
	var turn atomic.Int64
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", pair[turn.Add(1)/3%2].addr
	}, Transport: &http.Transport{MaxIdleConnsPerHost: 128}})
	defer balancer.Close()

	require.NoError(t, load.Send(t.Context(), balancer.URL, func(int) {}))
	require.Equal(t, 500, load.Tally().Answered())
	for _, l := range pair {
		l.settle(load)
	}
}

func TestACorruptDatabaseIsNamedAndLeftAsItWas(t *testing.T) {
	for name, corrupt := range map[string]func([]byte) []byte{
		"not a database": func(db []byte) []byte { return bytes.Repeat([]byte("x"), len(db)) },
		"cut short":      func(db []byte) []byte { return db[:len(db)/2] },
	} {
		t.Run(name, func(t *testing.T) {
			data := t.TempDir()
			serve(t, data).exercise()
			path := filepath.Join(data, "ledger.db")
			healthy, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, corrupt(healthy), 0o600))

			assert.Regexp(t, `ledger\.db.*(not a database|malformed)`, refused(t, anyPort, data))
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.True(t, bytes.Equal(corrupt(healthy), after), "the file was changed")
		})
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	assert.Contains(t, refused(t, anyPort, file), "--data")
	assert.Contains(t, refused(t, anyPort, t.TempDir(), "--shutdown-timeout", "0"), "shorter than --shutdown-timeout")
	for cause, flags := range map[string][]string{
		"--kafka must be used":  {"--topic", "t"},
		"--publish must not be": {"--kafka", anyPort, "--topic", "t", "--publish", "t"},
		"--redis and --stream":  {"--stream", "s"},
		"--sqs must be":         {"--sqs", "commands.fifo"},
		"--store must begin":    {"--store", "mysql://user:secret@127.0.0.1/ledger"},
	} {
		output := refused(t, anyPort, t.TempDir(), flags...)
		assert.Contains(t, output, cause)
		assert.NotContains(t, output, "secret")
	}
}

func TestAnIdleLedgerIsReadyAndStopsCleanlyOnInterrupt(t *testing.T) {
	l := serve(t, t.TempDir())
	for _, probe := range []string{"/readyz", "/livez"} {
		response, err := http.Get(l.url + probe)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusOK, response.StatusCode)
	}
	l.Signal(syscall.SIGINT)
	l.requireCleanExit()
}
