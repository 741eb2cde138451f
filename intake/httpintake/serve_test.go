package httpintake_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMistakesComeBackFromStartByName(t *testing.T) {
	r := newRig(t, supervisor.Config{})
	httpintake.New(r.root, &http.Server{TLSConfig: &tls.Config{}}, httpintake.MaxBodyBytes(-1))
	httpintake.New(r.root, nil)
	err := r.root.Start(t.Context())
	require.ErrorIs(t, err, supervisor.ErrInvalid)
	for _, mistake := range []string{"Addr is empty", "Handler is nil", "no certificate", "MaxBodyBytes is -1", "the server is nil"} {
		assert.ErrorContains(t, err, mistake)
	}
}

func TestOnlyTimeoutsLeftAtZeroGetDefaults(t *testing.T) {
	timeouts := func(s *http.Server) []time.Duration {
		s.Addr, s.Handler = anyPort, hello
		httpintake.New(supervisor.New(supervisor.Config{}), s)
		return []time.Duration{s.ReadHeaderTimeout, s.ReadTimeout, s.WriteTimeout, s.IdleTimeout}
	}
	assert.Equal(t, []time.Duration{10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute}, timeouts(&http.Server{}))
	assert.Equal(t, []time.Duration{time.Second, time.Second, -1, time.Hour},
		timeouts(&http.Server{ReadTimeout: time.Second, WriteTimeout: -1, IdleTimeout: time.Hour}))
}

func TestARequestThatComesBetweenPrepareAndStartIsKept(t *testing.T) {
	r := newRig(t, supervisor.Config{})
	prepared, proceed := make(chan struct{}), make(chan struct{})
	r.root.Add(supervisor.Component{Name: "slow", Start: func(context.Context) error { close(prepared); <-proceed; return nil }})
	r.intake = httpintake.New(r.root, &http.Server{Addr: anyPort, Handler: hello})
	require.Nil(t, r.intake.Addr())
	go func() { assert.NoError(t, r.root.Start(t.Context())) }()
	<-prepared
	early := r.dial().send(get)
	close(proceed)
	assert.Equal(t, answer{status: 200, body: "hello"}, early.answer())
	require.NoError(t, r.root.Start(t.Context()))
}

func TestAPortInUseFailsStartUpAndFreesTheOtherPorts(t *testing.T) {
	taken := newRig(t, supervisor.Config{}).serve(hello).intake.Addr().String()
	r := newRig(t, supervisor.Config{})
	first := httpintake.New(r.root, &http.Server{Addr: anyPort, Handler: hello})
	httpintake.New(r.root, &http.Server{Addr: taken, Handler: hello}, httpintake.Name("admin"))
	err := r.root.Start(t.Context())
	require.ErrorContains(t, err, "admin")
	require.ErrorContains(t, err, taken)
	again, err := net.Listen("tcp", first.Addr().String())
	require.NoError(t, err)
	require.NoError(t, again.Close())
}

// certified returns a server's TLS settings, and a client that trusts them.
func certified(t *testing.T) (*tls.Config, *http.Client) {
	donor := httptest.NewUnstartedServer(hello)
	donor.EnableHTTP2 = true
	donor.StartTLS()
	t.Cleanup(donor.Close)
	return &tls.Config{Certificates: donor.TLS.Certificates}, donor.Client()
}

func TestATLSServerSpeaksHTTP2AndFinishesItsRequestInAStop(t *testing.T) {
	config, client := certified(t)
	r, proceed := newRig(t, supervisor.Config{}), make(chan struct{})
	r.start(&http.Server{Addr: anyPort, TLSConfig: config, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.(http.Flusher).Flush()
		<-proceed
		fmt.Fprint(w, request.Proto)
	})})
	response, err := client.Get("https://" + r.intake.Addr().String())
	require.NoError(t, err)
	r.stopUntil(shutdown.Settling)
	close(proceed)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	assert.Equal(t, "HTTP/2.0", string(body))
	r.stopCleanly()
}

func TestAFailedServeEndsTheRuntime(t *testing.T) {
	config, _ := certified(t)
	config.CipherSuites = []uint16{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384} // not enough for HTTP/2
	r := newRig(t, supervisor.Config{})
	httpintake.New(r.root, &http.Server{Addr: anyPort, Handler: hello, TLSConfig: config})
	_, err := r.root.Run(t.Context())
	require.ErrorContains(t, err, "serve: http2: TLSConfig.CipherSuites")
}

func TestABodyPastTheLimitGets413(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			fmt.Fprint(w, len(body))
		}
	}
	declared := func(n int) string {
		return fmt.Sprintf("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n", n)
	}
	chunked := func(body string) string {
		return fmt.Sprintf("POST / HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	}

	r := newRig(t, supervisor.Config{}).serve(echo)
	assert.Equal(t, "1048576", r.dial().send(declared(1<<20)+strings.Repeat("x", 1<<20)).answer().body)
	assert.Equal(t, answer{status: 413, body: "the body has 1048577 bytes and the limit is 1048576\n", close: true},
		r.dial().send(declared(1<<20+1)).answer())

	r = newRig(t, supervisor.Config{}).serve(echo, httpintake.MaxBodyBytes(4))
	assert.Equal(t, "4", r.dial().send(chunked("four")).answer().body)
	assert.Equal(t, 413, r.dial().send(chunked("fifth")).answer().status)
	assert.Equal(t, 413, r.dial().send(declared(5)).answer().status)
}

func TestARequestPastTheMostInHandGets503WhileProbesAreAnswered(t *testing.T) {
	entered, proceed := make(chan struct{}, 1), make(chan struct{})
	r := newRig(t, supervisor.Config{}).serve(func(http.ResponseWriter, *http.Request) {
		entered <- struct{}{}
		<-proceed
	}, httpintake.MaxRequests(1))
	first := r.dial().send(get)
	<-entered
	refused := r.dial().send(get)
	got := refused.answer()
	assert.Equal(t, 503, got.status)
	assert.Contains(t, got.body, "overloaded")
	assert.Equal(t, 200, r.dial().send("GET /readyz HTTP/1.1\r\nHost: test\r\n\r\n").answer().status)

	refused.requireClosed()
	close(proceed)
	assert.Equal(t, 200, first.answer().status)
	assert.Equal(t, 200, first.send(get).answer().status)
}

func TestUploadsLeaveNoTemporaryFiles(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	files := func() int { entries, _ := os.ReadDir(folder); return len(entries) }
	r := newRig(t, supervisor.Config{}).serve(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.ParseMultipartForm(1), files())
	})
	const form = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\ncontents\r\n--b--\r\n"
	request := fmt.Sprintf("POST / HTTP/1.1\r\nHost: test\r\nContent-Type: multipart/form-data; boundary=b\r\nContent-Length: %d\r\n\r\n%s", len(form), form)
	require.Equal(t, "<nil> 1", r.dial().send(request).answer().body)
	assert.Zero(t, files())
}

func TestAPanicReleasesItsLease(t *testing.T) {
	r := newRig(t, supervisor.Config{}).serve(func(http.ResponseWriter, *http.Request) { panic("oops") })
	r.dial().send(get).requireClosed()
	assert.False(t, r.stopCleanly().LastCall)
}

func TestTheServersOwnConnStateHookStillRuns(t *testing.T) {
	states := make(chan http.ConnState, 8)
	r := newRig(t, supervisor.Config{}).start(&http.Server{Addr: anyPort, Handler: hello, ConnState: func(_ net.Conn, s http.ConnState) { states <- s }})
	r.dial().send(get).answer()
	assert.Equal(t, []http.ConnState{http.StateNew, http.StateActive, http.StateIdle}, []http.ConnState{<-states, <-states, <-states})
}

func TestProbesFollowThePhase(t *testing.T) {
	r := newRig(t, supervisor.Config{})
	statuses := func() (codes []int) {
		for _, path := range []string{"/readyz", "/livez", "/other"} {
			recorder := httptest.NewRecorder()
			httpintake.Probes(r.root).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
			codes = append(codes, recorder.Code)
		}
		return codes
	}
	assert.Equal(t, []int{503, 200, 404}, statuses())
	release := r.serve(hello).hold()
	assert.Equal(t, []int{200, 200, 404}, statuses())
	assert.Equal(t, answer{status: 200, body: "running\n"}, r.dial().send("GET /readyz HTTP/1.1\r\nHost: test\r\n\r\n").answer())
	r.stopUntil(shutdown.Settling)
	assert.Equal(t, []int{503, 200, 404}, statuses())
	release()
	r.stopCleanly()
	assert.Equal(t, []int{503, 503, 404}, statuses())
}
