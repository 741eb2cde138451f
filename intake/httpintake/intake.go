// Package httpintake runs an [http.Server] as a component of a runtime, so that a stop finishes
// the requests in hand and all the work that they began.
//
// Every request holds a lease, and its context carries it. GET /readyz and GET /livez are answered
// ahead of the server's handler; see [Probes]. [Error] answers a request whose send has failed.
package httpintake

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// Intake is an HTTP server under a root. Its methods are safe for concurrent use.
type Intake struct {
	root   *supervisor.Root
	server *http.Server
	cfg    config
	open   set[*exchange]
	silent set[net.Conn] // connections that have not sent a whole request yet

	mu       sync.Mutex
	listener net.Listener
	served   chan struct{} // made by start, and closed when Serve has returned
}

// New registers server with the root, and takes it over: do not serve, change or close it. A
// negative timeout means none.
//
//   - Addr is required. ":8080" is every interface.
//   - Handler is required. [http.DefaultServeMux] is served only if you name it.
//   - TLSConfig turns on TLS and HTTP/2, and must supply a certificate. Default none.
//   - ReadHeaderTimeout defaults to 10 s, or to ReadTimeout if that is shorter.
//   - ReadTimeout defaults to 30 s.
//   - WriteTimeout defaults to 60 s. A handler that streams can extend it with [http.ResponseController].
//   - IdleTimeout defaults to 2 min. Keep it above your load balancer's.
//   - ErrorLog defaults to the root's logger, at warning level.
func New(root *supervisor.Root, server *http.Server, options ...Option) *Intake {
	cfg, invalid := resolve(server, options)
	in := &Intake{root: root, server: server, cfg: cfg}
	if invalid != nil {
		root.Add(supervisor.Component{Name: cfg.name, Validate: func() error { return invalid }})
		return in
	}
	in.takeOver()
	root.Add(supervisor.Component{
		Name:     cfg.name,
		Prepare:  in.bind,
		Start:    in.serve,
		Unlisten: in.unlisten,
		LastCall: in.lastCall,
		Stop:     in.stop,
		Force:    in.force,
	})
	return in
}

// Addr returns the address that was bound, which shows the port that ":0" chose. It is nil until
// the intake has prepared.
func (in *Intake) Addr() net.Addr {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.listener == nil {
		return nil
	}
	return in.listener.Addr()
}

func (in *Intake) takeOver() {
	s := in.server
	fillDefaults(s, in.root.Logger())
	s.Handler = probes{in.root, in.admit(s.Handler)}
	theirs := s.ConnState
	s.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			in.silent.add(conn)
		} else {
			in.silent.remove(conn)
		}
		if theirs != nil {
			theirs(conn, state)
		}
	}
}

func (in *Intake) bind(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", in.server.Addr)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.listener = listener
	return err
}

func (in *Intake) serve(context.Context) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	listener, served := in.listener, make(chan struct{})
	in.served = served
	go func() {
		defer close(served)
		var err error
		if in.cfg.tls {
			err = in.server.ServeTLS(listener, "", "")
		} else {
			err = in.server.Serve(listener)
		}
		if !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
			in.root.Fail(fmt.Errorf("%s: serve: %w", in.cfg.name, err))
		}
	}()
	return nil
}

// unlisten closes the listener alone. Shutdown would cut idle connections too, and with them any
// request that is already on the wire.
func (in *Intake) unlisten(ctx context.Context) error {
	in.mu.Lock()
	listener, served := in.listener, in.served
	in.mu.Unlock()
	if listener == nil {
		return nil
	}
	if err := listener.Close(); err != nil && !errors.Is(err, net.ErrClosed) {
		return err
	}
	if served == nil {
		return nil
	}
	select {
	case <-served:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (in *Intake) lastCall(ctx context.Context) error {
	answerBy := halfway(ctx)
	in.open.each(func(e *exchange) { e.interrupt(supervisor.ErrStopping, answerBy) })
	return nil
}

// stop waits for the last responses to be written out. A client that will not take its response
// gets half of the time left: the rest is for the flush.
func (in *Intake) stop(ctx context.Context) error {
	if err := in.unlisten(ctx); err != nil {
		return err
	}
	in.silent.each(func(conn net.Conn) { _ = conn.Close() }) // Shutdown would wait 5 s for them
	patience, cancel := context.WithDeadline(ctx, halfway(ctx))
	defer cancel()
	err := in.server.Shutdown(patience)
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	in.root.Logger().Warn("closing connections whose clients did not finish in time", "intake", in.cfg.name)
	return in.force(ctx)
}

func (in *Intake) force(ctx context.Context) error {
	in.open.each(func(e *exchange) { e.interrupt(shutdown.ErrForced, time.Now()) })
	unlistened := in.unlisten(ctx)
	return errors.Join(unlistened, in.server.Close())
}

// halfway returns the time when half of what is left of a step has passed.
func halfway(ctx context.Context) time.Time {
	deadline, _ := ctx.Deadline()
	return time.Now().Add(time.Until(deadline) / 2)
}
