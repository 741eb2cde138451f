package storebench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"sync"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/intake/httpintake"
)

const (
	loopback        = "127.0.0.1:0"
	requestIDHeader = "Idempotency-Key"
)

// overHTTP has the callers reach each engine through the same route, a connection each.
func (l load) overHTTP() bench.Workload {
	l.duration = l.duration * 2 / 3 // the last callers of the peer take a while longer
	w := l.through(openHTTP, sqlite, "http-sqlite", direct)
	w.About = "through HTTP: " + w.About
	return w
}

func routes(s service) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /accounts/{id}/deposit", func(w http.ResponseWriter, r *http.Request) {
		var d deposit
		if err := json.NewDecoder(r.Body).Decode(&d); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		balance, err := s.deposit(r.Context(), r.PathValue("id"), r.Header.Get(requestIDHeader), d)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(account{balance}) // the caller reports a reply that is cut short
	})
	return mux
}

// openHTTP serves lull from its intake, and the peer from a plain server with no timeouts.
func openHTTP(ctx context.Context, db database, at, engine string) (service, error) {
	if engine == bench.Lull {
		a := newAggregates(db, at, bank())
		in := httpintake.New(a.root, &http.Server{Addr: loopback, Handler: routes(a)})
		if err := a.root.Start(ctx); err != nil {
			return nil, err
		}
		return newRemote(a, in.Addr(), a.close), nil
	}
	s, err := open(ctx, db, at, engine)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", loopback)
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	server := &http.Server{Handler: routes(s)}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // the callers report a server that has gone
	return newRemote(s, listener.Addr(), func() error {
		defer serving.Wait()
		return errors.Join(server.Close(), s.close())
	}), nil
}

// remote is a service whose deposits go through HTTP.
type remote struct {
	service
	accounts  string
	transport *http.Transport
	stop      func() error
}

func newRemote(s service, addr net.Addr, stop func() error) remote {
	return remote{s, fmt.Sprintf("http://%v/accounts/", addr), &http.Transport{MaxIdleConnsPerHost: math.MaxInt, DisableCompression: true}, stop}
}

func (r remote) deposit(ctx context.Context, key, requestID string, d deposit) (int64, error) {
	body, err := json.Marshal(d)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.accounts+key+"/deposit", bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set(requestIDHeader, requestID)
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	body, err = io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return 0, err
	}
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body))
	}
	var a account
	err = json.Unmarshal(body, &a)
	return a.Balance, err
}

func (r remote) close() error {
	r.transport.CloseIdleConnections()
	return r.stop()
}
