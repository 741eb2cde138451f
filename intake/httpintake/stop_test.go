package httpintake_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestAStopWaitsForAnOpenRequestAndTellsItsClientToLeave(t *testing.T) {
	entered, proceed := make(chan struct{}), make(chan struct{})
	r := newRig(t, supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	r.serve(func(w http.ResponseWriter, request *http.Request) {
		close(entered)
		<-proceed
		fmt.Fprint(w, r.root.Phase(), request.Context().Err())
	})
	open := r.dial().send(get)
	<-entered
	r.stopUntil(shutdown.Settling)

	again, err := net.Listen("tcp", r.intake.Addr().String())
	require.NoError(t, err, "a successor can bind the port")
	require.NoError(t, again.Close())

	close(proceed)
	r.stopCleanly()
	assert.Equal(t, answer{status: 200, body: "settling<nil>", close: true}, open.answer())
}

func TestAnIdleConnectionIsServedWhileTheStopSettles(t *testing.T) {
	r := newRig(t, supervisor.Config{}).serve(hello)
	idle := r.dial()
	require.Equal(t, answer{status: 200, body: "hello"}, idle.send(get).answer())
	release := r.hold()
	r.stopUntil(shutdown.Settling)
	assert.Equal(t, answer{status: 200, body: "hello", close: true}, idle.send(get).answer())
	idle.requireClosed()
	release()
	r.stopCleanly()
}

func TestOnceAdmissionHasClosedRequestsGet503AndProbesAreStillAnswered(t *testing.T) {
	r, proceed := newRig(t, supervisor.Config{}), make(chan struct{})
	r.root.Add(supervisor.Component{Name: "slow", Quiesce: func(context.Context) error { <-proceed; return nil }})
	r.serve(hello)
	late, live, ready := r.dial(), r.dial(), r.dial()
	ready.send(get).answer() // so all three have been accepted
	r.stopUntil(shutdown.Draining)

	assert.Equal(t, answer{status: 503, body: "the service is stopping: the request was not handled\n", close: true, retryAfter: "1"}, late.send(get).answer())
	assert.Equal(t, answer{status: 200, body: "draining\n", close: true}, live.send("GET /livez HTTP/1.1\r\nHost: test\r\n\r\n").answer())
	assert.Equal(t, answer{status: 503, body: "draining\n", close: true}, ready.send("GET /readyz HTTP/1.1\r\nHost: test\r\n\r\n").answer())
	close(proceed)
	r.stopCleanly()
}

func TestSilentConnectionsDoNotHoldAStop(t *testing.T) {
	r := newRig(t, supervisor.Config{}).serve(hello)
	mute, idle := r.dial(), r.dial()
	idle.send(get).answer()
	assert.Less(t, r.stopCleanly().Duration, 4*time.Second)
	mute.requireClosed()
	idle.requireClosed()
}

func TestTheLastCallFreesEveryKindOfOpenRequest(t *testing.T) {
	t.Parallel()
	r, entered := newRig(t, supervisor.Config{StopTimeout: shortStop}), make(chan struct{})
	r.serve(func(w http.ResponseWriter, request *http.Request) {
		entered <- struct{}{}
		switch ctx := request.Context(); request.URL.Path {
		case "/poll":
			<-ctx.Done()
			_, release, refusal := r.root.Lease(ctx)
			defer release()
			fmt.Fprintf(w, "%v; chain refused: %v", context.Cause(ctx), refusal != nil)
		case "/silent":
			<-ctx.Done()
		case "/upload":
			_, err := io.ReadAll(request.Body)
			fmt.Fprint(w, "read failed: ", err != nil)
		case "/download":
			for chunk := make([]byte, 1<<16); ; {
				if _, err := w.Write(chunk); err != nil {
					return
				}
			}
		case "/socket":
			if conn, _, err := w.(http.Hijacker).Hijack(); assert.NoError(t, err) {
				_, _ = conn.Read(make([]byte, 1))
				_ = conn.Close()
			}
		}
	})
	poll := r.dial().send("GET /poll HTTP/1.1\r\nHost: test\r\n\r\n")
	upload := r.dial().send("POST /upload HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\nhalf")
	r.dial().send("GET /download HTTP/1.1\r\nHost: test\r\n\r\n")
	socket := r.dial().send("GET /socket HTTP/1.1\r\nHost: test\r\n\r\n")
	silent := r.dial().send("GET /silent HTTP/1.1\r\nHost: test\r\n\r\n")
	for range 5 {
		<-entered
	}

	assert.True(t, r.stopCleanly().LastCall)
	assert.Equal(t, supervisor.ErrStopping.Error()+"; chain refused: false", poll.answer().body)
	assert.Equal(t, "read failed: true", upload.answer().body)
	assert.Equal(t, http.StatusServiceUnavailable, silent.answer().status)
	socket.requireClosed()
}

func TestAClientThatNeverFinishesCannotTurnAStopIntoAForce(t *testing.T) {
	t.Parallel()
	r, entered := newRig(t, supervisor.Config{StopTimeout: shortStop}), make(chan struct{})
	r.serve(func(http.ResponseWriter, *http.Request) { close(entered) })
	// The handler has returned, and net/http waits for the rest of the body.
	r.dial().send("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\nhalf")
	<-entered
	assert.Greater(t, r.stopCleanly().Duration, shortStop/3)
}

func TestAHandlerThatAForceCancelsIsNotTakenToMean200(t *testing.T) {
	entered, answered := make(chan struct{}), make(chan struct{})
	r := newRig(t, supervisor.Config{}).serve(func(_ http.ResponseWriter, request *http.Request) {
		close(entered)
		<-request.Context().Done()
	})
	open := r.dial().send(get)
	<-entered
	go func() {
		defer close(answered)
		_, _ = r.root.Force()
	}()
	reply, _ := io.ReadAll(open) // nothing, if the connection is closed first
	assert.NotContains(t, string(reply), "200 OK")
	<-answered
}

func TestForceCancelsRequestsAndClosesEverything(t *testing.T) {
	entered, cause, proceed := make(chan struct{}), make(chan error), make(chan struct{})
	defer close(proceed)
	r := newRig(t, supervisor.Config{}).serve(func(_ http.ResponseWriter, request *http.Request) {
		close(entered)
		<-request.Context().Done()
		cause <- context.Cause(request.Context())
		<-proceed
	})
	idle, open := r.dial(), r.dial().send(get)
	<-entered
	_, err := r.root.Force()
	require.ErrorIs(t, err, shutdown.ErrForced)
	require.ErrorIs(t, <-cause, shutdown.ErrForced)
	open.requireClosed()
	idle.requireClosed()
}

func TestAStopBeforeStartBindsNothing(t *testing.T) {
	r := newRig(t, supervisor.Config{})
	intake := httpintake.New(r.root, &http.Server{Addr: anyPort, Handler: hello})
	r.stopCleanly()
	assert.Nil(t, intake.Addr())
}
