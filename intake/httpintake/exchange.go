package httpintake

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// admit runs next under a lease and the limits.
func (in *Intake) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, observed := host.Telemetry(in.root).Request(r)
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		e := &exchange{ResponseWriter: w, root: in.root, cancel: cancel}
		defer func() { observed.End(r.Pattern, e.status) }()
		// Listed before it is leased: a request that the last call misses is refused its lease.
		open := in.open.add(e)
		defer in.open.remove(e)
		if open > in.cfg.maxRequests {
			unavailable(e, "the service is overloaded: the request was not handled")
			return
		}

		ctx, release, err := in.root.Lease(ctx)
		defer release()
		if err != nil {
			unavailable(e, "the service is stopping: the request was not handled")
			return
		}
		if r.ContentLength > in.cfg.maxBody {
			refuse(e, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has %d bytes and the limit is %d", r.ContentLength, in.cfg.maxBody))
			return
		}
		r = r.WithContext(ctx)
		defer removeUploads(r)
		if r.ContentLength < 0 { // net/http holds any other body to its declared length
			e.body.ReadCloser = http.MaxBytesReader(w, r.Body, in.cfg.maxBody)
			r.Body = &e.body
		}
		next.ServeHTTP(e, r)
		if cause := context.Cause(ctx); !e.begun && (errors.Is(cause, supervisor.ErrStopping) || errors.Is(cause, shutdown.ErrForced)) {
			// A handler that gives up on its context in silence must not be taken to mean 200.
			unavailable(w, "the service is stopping: the request was cancelled")
			e.status = http.StatusServiceUnavailable
		}
		e.begin()
	})
}

func unavailable(w http.ResponseWriter, why string) {
	askToRetry(w)
	refuse(w, http.StatusServiceUnavailable, why)
}

// refuse answers without waiting for the request's body, which keeping the connection would need.
func refuse(w http.ResponseWriter, status int, why string) {
	w.Header().Set("Connection", "close")
	http.Error(w, why, status)
}

// removeUploads does for our copy of a request what net/http does only for the original.
func removeUploads(r *http.Request) {
	if r.MultipartForm != nil {
		_ = r.MultipartForm.RemoveAll()
	}
}

// closeIfStopping tells the client to send its next request elsewhere. Over HTTP/2, net/http turns
// the header into a GOAWAY.
func closeIfStopping(w http.ResponseWriter, phase shutdown.Phase) {
	switch phase {
	case shutdown.Created, shutdown.Preparing, shutdown.Starting, shutdown.Running:
	default:
		w.Header().Set("Connection", "close")
	}
}

// exchange is an open request, and the ResponseWriter that its handler sees. It looks at the phase
// as the response begins, since the stop may have begun after the request did.
type exchange struct {
	http.ResponseWriter
	root   *supervisor.Root
	cancel context.CancelCauseFunc
	body   limitedBody
	begun  bool
	status int // of the response, once it has begun
}

// interrupt cancels the request. A context frees no handler that is blocked on its client, so reads
// fail from now on, and writes from answerBy.
func (e *exchange) interrupt(cause error, answerBy time.Time) {
	e.cancel(cause)
	control := http.NewResponseController(e.ResponseWriter)
	// These fail only if the connection has gone already.
	_ = control.SetReadDeadline(time.Unix(1, 0))
	_ = control.SetWriteDeadline(answerBy)
}

func (e *exchange) begin() {
	e.status = cmp.Or(e.status, http.StatusOK)
	if !e.begun {
		e.begun = true
		closeIfStopping(e.ResponseWriter, e.root.Phase())
	}
}

func (e *exchange) WriteHeader(status int) {
	if status >= http.StatusBadRequest && e.body.exceeded.Load() {
		status = http.StatusRequestEntityTooLarge
	}
	if status >= http.StatusOK {
		e.status = cmp.Or(e.status, status)
		e.begin()
	}
	e.ResponseWriter.WriteHeader(status)
}

func (e *exchange) Write(p []byte) (int, error) {
	e.begin()
	return e.ResponseWriter.Write(p)
}

func (e *exchange) FlushError() error {
	e.begin()
	return http.NewResponseController(e.ResponseWriter).Flush()
}

func (e *exchange) Flush() { _ = e.FlushError() }

func (e *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(e.ResponseWriter).Hijack()
	if err == nil {
		e.begun, e.status = true, cmp.Or(e.status, http.StatusSwitchingProtocols)
	}
	return conn, buffers, err
}

func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

// limitedBody remembers whether a read has met the limit.
type limitedBody struct {
	io.ReadCloser
	exceeded atomic.Bool
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		b.exceeded.Store(true)
	}
	return n, err
}
