//go:build integration

// Package servers gives a test the real servers and tools that it needs.
//
// Each function uses the address in its environment variable if that is set. Otherwise it starts a
// server of the test's own on 127.0.0.1, which ends with the test. The program comes from PATH, or
// is installed under the repository's .tools folder (or under $LULL_TOOLS). A server that cannot be
// had fails the test.
//
// A server from the environment is shared and keeps its data, so name what you create with [Name].
// To share a slow server among tests, start it in a parent test. Kafka is in package kafkaserver,
// so that only its tests compile a broker.
package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	startTimeout = 3 * time.Minute
	probeTimeout = 10 * time.Second
	probeEvery   = 25 * time.Millisecond
	logTail      = 4 << 10
)

// Option changes how a server is started. With any option the environment's address is not used.
type Option func(*Server)

// Private asks for a server of the test's own, which it may kill or reconfigure.
func Private() Option { return func(*Server) {} }

// Args adds to the server's command line, after the defaults.
func Args(args ...string) Option {
	return func(s *Server) { s.extra = append(s.extra, args...) }
}

// Name returns a fresh name of lower-case letters and digits, fit for a database, topic or queue.
func Name() string { return "lull" + strings.ToLower(rand.Text()[:12]) }

// Server is a running server. Call its methods from the test's goroutine.
type Server struct {
	// Addr is its host and port.
	Addr string
	// URL is what its clients connect to.
	URL string

	t        testing.TB
	dir      string // empty for a server from the environment
	port     string
	user     *syscall.Credential
	command  []string
	extra    []string
	env      []string
	crash    syscall.Signal // ends it at once, with no chance to save
	answers  func(context.Context) error
	instance *process
}

// open returns the environment's server, or has setUp describe a new one and starts it.
func open(t testing.TB, variable, scheme string, opts []Option, setUp func(*Server)) *Server {
	t.Helper()
	s := &Server{t: t, crash: syscall.SIGKILL}
	if given := os.Getenv(variable); given != "" && len(opts) == 0 {
		if s.URL = given; !strings.Contains(given, "://") {
			s.URL = scheme + "://" + given
		}
		_, rest, _ := strings.Cut(s.URL, "://")
		rest = rest[strings.LastIndex(rest, "@")+1:]
		s.Addr = rest[:strings.IndexAny(rest+"/", "/?")]
		return s
	}
	for _, opt := range opts {
		opt(s)
	}
	s.port = Port(t)
	s.Addr = "127.0.0.1:" + s.port
	s.URL = scheme + "://" + s.Addr

	dir, err := os.MkdirTemp("", "lull-"+scheme+"-") //nolint:usetesting // only its owner can reach a t.TempDir
	require.NoError(t, err)
	s.dir = dir
	t.Cleanup(func() {
		s.Kill()
		require.NoError(t, os.RemoveAll(dir))
	})
	setUp(s)
	s.Restart()
	return s
}

// Kill ends the server as a crash would, and returns once it has gone. Its data and port are kept.
func (s *Server) Kill() {
	s.t.Helper()
	require.NotEmpty(s.t, s.dir, "this server comes from the environment: ask for one with servers.Private()")
	if s.instance != nil {
		s.instance.kill()
		s.instance = nil
	}
}

// Restart kills the server if it is running, starts it on the same port and data, and waits until
// it answers.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	log, err := os.Create(filepath.Join(s.dir, "output.log"))
	require.NoError(s.t, err)
	cmd := s.prepare(append(s.command[:len(s.command):len(s.command)], s.extra...)...)
	cmd.Stdout, cmd.Stderr = log, log
	s.instance, err = launch(cmd, s.crash)
	require.NoError(s.t, errors.Join(err, log.Close()))

	if err := s.await(); err != nil {
		output, _ := os.ReadFile(log.Name())
		s.t.Fatalf("%s did not start: %v\n%s", cmd, err, output[max(0, len(output)-logTail):])
	}
}

func (s *Server) await() error {
	deadline := time.After(startTimeout)
	for {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		err := s.answers(ctx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-s.instance.exited:
			return fmt.Errorf("it ended with %s", s.instance.cmd.ProcessState)
		case <-deadline:
			return fmt.Errorf("no answer in %s: %w", startTimeout, err)
		case <-time.After(probeEvery):
		}
	}
}
