// Package inspect is a live page for whoever is on call, and the API behind `lull status`,
// `lull keys` and `lull dlq`.
//
// Anyone who can reach the handler sees names, counts, keys and errors, so keep it off public
// ports. Payloads and actions need [Config.Token]. The page loads nothing from elsewhere.
package inspect

import (
	"embed"
	"net/http"
	"slices"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/supervisor"
)

// TokenVariable is the environment variable in which the lull command looks for the token. The
// handler itself reads no variable.
const TokenVariable = "LULL_ADMIN_TOKEN"

// Config holds the handler's settings. The zero value only reads, and shows no payload.
type Config struct {
	// Token unlocks payloads and actions, for a request that has "Authorization: Bearer TOKEN". It
	// is at least 16 visible ASCII characters. Default: none, so they stay locked.
	Token string
	// Hosts lists the DNS names, with no port, by which the handler may be reached. Any other name is
	// refused, because another site could point a name of its own at this port. IP addresses and
	// "localhost" always work. Default none.
	Hosts []string
	// Metrics is served at /metrics, under the same check of the host name. Default: none.
	Metrics http.Handler
}

//go:embed page
var page embed.FS

type handler struct {
	root  *supervisor.Root
	cfg   Config
	meter meter
}

// New returns the page and its API. To mount it under a path, use [http.StripPrefix] and open that
// path with its final slash. It answers in every phase, and looking takes no lease.
//
// Mistakes in cfg come back from the root's Start.
func New(root *supervisor.Root, cfg Config) http.Handler {
	cfg.Hosts = slices.Clone(cfg.Hosts)
	if err := cfg.check(); err != nil {
		root.Add(supervisor.Component{Name: "inspect", Validate: func() error { return err }})
		cfg = Config{}
	}
	h := &handler{root: root, cfg: cfg}
	mux := http.NewServeMux()
	for path, file := range map[string]string{"{$}": "page.html", "page.css": "page.css", "page.js": "page.js"} {
		mux.HandleFunc("GET /"+path, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "page/"+file) })
	}
	if cfg.Metrics != nil {
		mux.Handle("GET /metrics", cfg.Metrics)
	}
	mux.Handle("GET /api/status", answer(h.status))
	mux.Handle("GET /api/letters", answer(h.letters))
	mux.Handle("GET /api/letter", h.privileged(answer(h.content)))
	mux.Handle("POST /api/retry", h.privileged(h.action("retry", h.retry)))
	mux.Handle("POST /api/dead-letter", h.privileged(h.action("dead-letter", h.deadLetter)))
	mux.Handle("POST /api/redrive", h.privileged(h.action("redrive", h.redrive)))
	mux.Handle("POST /api/discard", h.privileged(h.action("discard", h.discard)))
	return h.guarded(mux)
}

func (c Config) check() error {
	const shortest = 16
	var check settings.Check
	invisible := slices.ContainsFunc([]byte(c.Token), func(b byte) bool { return b <= ' ' || b > '~' })
	check.Require(c.Token == "" || len(c.Token) >= shortest && !invisible,
		"Config.Token must be at least %d visible ASCII characters, with no space or newline", shortest)
	for _, host := range c.Hosts {
		check.Require(host != "" && hostname(host) == host, "Config.Hosts has %q: give a name alone, with no scheme or port", host)
	}
	return check.Err()
}
