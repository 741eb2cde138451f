package inspect

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/lull-go/lull/internal/inspectapi"
)

var protections = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "no-referrer",
	"Cache-Control":                "no-store",
}

// guarded keeps out what another site's page can make a browser send.
func (h *handler) guarded(next http.Handler) http.Handler {
	crossOrigin := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range protections {
			w.Header().Set(name, value)
		}
		if host := hostname(r.Host); !h.knows(host) {
			fail(w, refusal{http.StatusForbidden, fmt.Errorf("the host name %q is not in inspect.Config.Hosts: add it, or use localhost or an IP address", host)})
		} else if err := crossOrigin.Check(r); err != nil {
			fail(w, refusal{http.StatusForbidden, err})
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

func (h *handler) knows(host string) bool {
	_, err := netip.ParseAddr(host)
	same := func(name string) bool { return strings.EqualFold(name, host) }
	return err == nil || same("localhost") || slices.ContainsFunc(h.cfg.Hosts, same)
}

func (h *handler) access(r *http.Request) inspectapi.Access {
	if h.cfg.Token == "" {
		return inspectapi.ReadOnly
	}
	// Hashes have one length, so the time that this takes does not give away the token's.
	got, want := sha256.Sum256([]byte(r.Header.Get("Authorization"))), sha256.Sum256([]byte("Bearer "+h.cfg.Token))
	if subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
		return inspectapi.Unlocked
	}
	return inspectapi.Locked
}

func (h *handler) privileged(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch h.access(r) {
		case inspectapi.Unlocked:
			next.ServeHTTP(w, r)
		case inspectapi.Locked:
			w.Header().Set("WWW-Authenticate", "Bearer")
			fail(w, refusal{http.StatusUnauthorized, errors.New("the token is missing or wrong")})
		default:
			fail(w, refusal{http.StatusForbidden, errors.New("the service was started with no token, so it shows no payload and takes no action")})
		}
	})
}
