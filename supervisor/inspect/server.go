package inspect

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

// Server is an HTTP server for operators. See [Listen].
type Server struct {
	server  *http.Server
	logger  *slog.Logger
	serving sync.WaitGroup

	mu     sync.Mutex
	bound  net.Addr
	closed bool
}

// Listen serves a handler, such as [New]'s, on a port of its own. The port opens before any
// component prepares and closes after the last has stopped, so a stop can be watched through it,
// and its requests take no lease. An addr such as ":9090" is every interface: prefer "127.0.0.1:9090".
func Listen(root *supervisor.Root, addr string, handler http.Handler) *Server {
	s := &Server{logger: root.Logger(), server: &http.Server{
		Addr: addr, Handler: handler, ErrorLog: slog.NewLogLogger(root.Logger().Handler(), slog.LevelWarn),
		ReadTimeout: 10 * time.Second, WriteTimeout: 2 * actionTimeout, IdleTimeout: time.Minute,
	}}
	resources.Add(root, resources.Resource{
		Name: "admin server " + addr,
		Validate: func() error {
			if addr == "" || handler == nil {
				return errors.New(`it needs an address, such as "127.0.0.1:9090", and a handler`)
			}
			return nil
		},
		Open:  s.open,
		Close: s.close,
	})
	return s
}

// Addr returns the address that was bound, which shows the port that ":0" chose, or nil before then.
func (s *Server) Addr() net.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bound
}

func (s *Server) open(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.server.Addr)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return listener.Close()
	}
	s.bound = listener.Addr()
	s.serving.Go(func() {
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("the admin server has failed, and the service goes on without it", "error", err)
		}
	})
	return nil
}

func (s *Server) close(context.Context) error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	defer s.serving.Wait()
	return s.server.Close()
}
