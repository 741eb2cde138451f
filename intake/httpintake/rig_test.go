package httpintake_test

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	anyPort = "127.0.0.1:0"
	get     = "GET / HTTP/1.1\r\nHost: test\r\n\r\n"
	// shortStop is for tests that wait for half of it. Real sockets cannot run on a virtual clock.
	shortStop = 6 * time.Second
)

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })

// rig is a root with an intake on a loopback port.
type rig struct {
	t      *testing.T
	root   *supervisor.Root
	intake *httpintake.Intake
	phases chan shutdown.Phase
}

func newRig(t *testing.T, cfg supervisor.Config) *rig {
	r := &rig{t: t, phases: make(chan shutdown.Phase, 16)}
	cfg.Logger = slog.New(slog.DiscardHandler)
	cfg.Observer = func(e supervisor.Event) { r.phases <- e.Phase }
	r.root = supervisor.New(cfg)
	t.Cleanup(func() { _, _ = r.root.Force() })
	return r
}

func (r *rig) start(server *http.Server, options ...httpintake.Option) *rig {
	r.intake = httpintake.New(r.root, server, options...)
	require.NoError(r.t, r.root.Start(r.t.Context()))
	return r
}

func (r *rig) serve(handler http.HandlerFunc, options ...httpintake.Option) *rig {
	return r.start(&http.Server{Addr: anyPort, Handler: handler}, options...)
}

// stopUntil begins the stop and returns once it has reached a phase.
func (r *rig) stopUntil(phase shutdown.Phase) {
	noWait, cancel := context.WithCancel(r.t.Context())
	cancel()
	_, _ = r.root.Stop(noWait)
	for reached := range r.phases {
		if reached == phase {
			return
		}
		require.NotEqual(r.t, shutdown.Stopped, reached)
	}
}

func (r *rig) stopCleanly() shutdown.Report {
	report, err := r.root.Stop(r.t.Context())
	require.NoError(r.t, err)
	return report
}

// hold keeps a stop from getting past its quiet period.
func (r *rig) hold() (release func()) {
	_, release, err := r.root.Lease(r.t.Context())
	require.NoError(r.t, err)
	return release
}

// wire is one client connection, with no pooling or retries to hide what happens on it.
type wire struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func (r *rig) dial() *wire {
	conn, err := net.Dial("tcp", r.intake.Addr().String())
	require.NoError(r.t, err)
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	r.t.Cleanup(func() { _ = conn.Close() })
	return &wire{conn, r.t, bufio.NewReader(conn)}
}

func (w *wire) send(request string) *wire {
	_, err := io.WriteString(w, request)
	require.NoError(w.t, err)
	return w
}

type answer struct {
	status     int
	body       string
	close      bool
	retryAfter string
}

func (w *wire) answer() answer {
	response, err := http.ReadResponse(w.reader, nil)
	require.NoError(w.t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	require.NoError(w.t, response.Body.Close())
	return answer{response.StatusCode, string(body), response.Close, response.Header.Get("Retry-After")}
}

func (w *wire) requireClosed() {
	_, err := w.reader.ReadByte()
	require.ErrorIs(w.t, err, io.EOF)
}
