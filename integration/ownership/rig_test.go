//go:build integration

// Package ownership_test checks the table in docs/ownership.md from the servers' side: it counts
// the connections that each client opens and closes.
package ownership_test

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

const patience = time.Minute

var errBroken = errors.New("broken")

// run is one runtime, and the connections that its servers have seen.
type run struct {
	*testing.T
	root           *supervisor.Root
	started        bool // whether the resources will have opened
	opened, closed atomic.Int32
	end            func()
}

// everyEnding runs a test once for each way in which a runtime ends. A second close of most clients
// is an error, which the ending's own check would see.
func everyEnding(t *testing.T, name string, test func(*run)) {
	stop := func(r *run) {
		_, err := r.root.Stop(r.Context())
		require.NoError(r, err)
	}
	for ending, end := range map[string]func(*run){
		"stop before start": stop,
		"clean stop":        func(r *run) { require.NoError(r, r.root.Start(r.Context())); stop(r) },
		"force": func(r *run) {
			require.NoError(r, r.root.Start(r.Context()))
			_, err := r.root.Force()
			require.EqualError(r, err, shutdown.ErrForced.Error())
		},
		"failed start": func(r *run) {
			r.root.Add(supervisor.Component{Name: "last", Start: func(context.Context) error { return errBroken }})
			err := r.root.Start(r.Context())
			require.ErrorIs(r, err, errBroken)
			require.NotContains(r, err.Error(), "close")
		},
	} {
		t.Run(name+"/"+ending, func(t *testing.T) {
			r := &run{T: t, started: ending != "stop before start", root: supervisor.New(supervisor.Config{
				Logger: slog.New(slog.DiscardHandler), QuietPeriod: supervisor.NoQuietPeriod,
				StartTimeout: patience, StopTimeout: patience, ForceTimeout: patience,
			})}
			r.end = func() { end(r) }
			test(r)
		})
	}
}

func (r *run) eventually(check func(*assert.CollectT)) {
	require.EventuallyWithT(r, check, patience, 5*time.Millisecond)
}

// owned ends the runtime, and requires that every connection and SQL pool has closed.
func (r *run) owned() {
	r.end()
	require.Equal(r, r.started, r.opened.Load() > 0, "connects during start-up, and not before")
	r.eventually(func(c *assert.CollectT) {
		assert.Equal(c, r.opened.Load(), r.closed.Load())
		assert.Zero(c, pools())
	})
}

// injected ends the runtime, and requires that the client works on and has lost no connection.
func (r *run) injected(use func(context.Context) error) {
	require.NoError(r, use(r.Context()))
	r.end()
	require.NoError(r, use(r.Context()))
	require.Positive(r, r.opened.Load())
	require.Zero(r, r.closed.Load())
}

// pools counts the SQL handles that are open, each of which keeps one goroutine.
func pools() int {
	stacks := make([]byte, 4<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "created by database/sql.OpenDB")
}

// listen returns a loopback listener whose connections are counted.
func (r *run) listen(string, string) (net.Listener, error) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	return listener{inner, r}, err
}

type listener struct {
	net.Listener
	run *run
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.run.opened.Add(1)
	return &counted{conn, sync.OnceFunc(func() { l.run.closed.Add(1) })}, nil
}

type counted struct {
	net.Conn
	count func()
}

func (c *counted) Close() error {
	c.count()
	return c.Conn.Close()
}

// through returns a URL of the server on which connections are counted.
func (r *run) through(server *servers.Server) string {
	front, err := r.listen("", "")
	require.NoError(r, err)
	r.Cleanup(func() { _ = front.Close() })
	go func() {
		for client, err := front.Accept(); err == nil; client, err = front.Accept() {
			go relay(client, server.Addr)
		}
	}()
	return strings.Replace(server.URL, server.Addr, front.Addr().String(), 1)
}

func relay(client net.Conn, addr string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, client)
}

type idle struct{}

func (idle) Receive(context.Context, int) (int, error) { return 0, nil }

func (r *run) route() intake.Route {
	kind := actors.New(r.root, "idle", func(string) idle { return idle{} }, actors.Config{})
	return intake.To(kind, func(*intake.Record) (int, error) { return 0, nil })
}
