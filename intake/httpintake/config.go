package httpintake

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/lull-go/lull/internal/settings"
)

// Option sets what an [http.Server] has no field for.
type Option func(*config)

// MaxBodyBytes bounds a request's body. Default 1 MiB.
//
// A request that declares a longer one gets 413 and never reaches the handler. With no declared
// length, the read fails with an [http.MaxBytesError] and the handler's error status becomes 413.
func MaxBodyBytes(limit int64) Option { return func(c *config) { c.maxBody = limit } }

// MaxRequests bounds the requests in hand, and so the memory of an overload. One past it gets 503
// and never reaches the handler. Probes do not count. Default 16,384.
func MaxRequests(limit int) Option { return func(c *config) { c.maxRequests = limit } }

// Name names the intake in errors and reports. It must be unique, so two servers on port 0 of one
// host need it. Default "http" and the server's Addr.
func Name(name string) Option { return func(c *config) { c.name = name } }

type config struct {
	name        string
	maxBody     int64
	maxRequests int
	tls         bool
}

func resolve(server *http.Server, options []Option) (config, error) {
	if server == nil {
		return config{name: "http"}, errors.New("the server is nil")
	}
	c := config{name: "http " + cmp.Or(server.Addr, "server"), tls: server.TLSConfig != nil}
	for _, apply := range options {
		apply(&c)
	}
	var check settings.Check
	settings.Default(&check, "MaxBodyBytes", &c.maxBody, 1<<20)
	settings.Default(&check, "MaxRequests", &c.maxRequests, 1<<14)
	check.Require(server.Addr != "", `Server.Addr is empty: give one such as "127.0.0.1:8080", or ":8080" for every interface`)
	check.Require(server.Handler != nil, "Server.Handler is nil")
	if t := server.TLSConfig; c.tls {
		check.Require(len(t.Certificates) > 0 || t.GetCertificate != nil || t.GetConfigForClient != nil, "Server.TLSConfig has no certificate")
	}
	return c, check.Err()
}

func fillDefaults(s *http.Server, logger *slog.Logger) {
	headers := 10 * time.Second
	if s.ReadTimeout > 0 {
		headers = min(headers, s.ReadTimeout)
	}
	s.ReadHeaderTimeout = cmp.Or(s.ReadHeaderTimeout, headers)
	s.ReadTimeout = cmp.Or(s.ReadTimeout, 30*time.Second)
	s.WriteTimeout = cmp.Or(s.WriteTimeout, time.Minute)
	s.IdleTimeout = cmp.Or(s.IdleTimeout, 2*time.Minute)
	if s.ErrorLog == nil {
		s.ErrorLog = slog.NewLogLogger(logger.Handler(), slog.LevelWarn)
	}
}
