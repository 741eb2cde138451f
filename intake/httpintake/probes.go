package httpintake

import (
	"fmt"
	"net/http"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// Probes answers GET /readyz and GET /livez with 200 or 503 and the name of the root's phase, and
// anything else with 404. A runtime is ready while it is running, and live until it has stopped.
// A probe takes no lease, so it never prolongs a stop.
//
// Every [Intake] answers both already. Serve this handler on a plain server of your own to have
// them on another port, and throughout start-up and the stop.
func Probes(root *supervisor.Root) http.Handler { return probes{root, http.NotFoundHandler()} }

type probes struct {
	root *supervisor.Root
	next http.Handler
}

func (p probes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	readiness, liveness := r.URL.Path == "/readyz", r.URL.Path == "/livez"
	if !readiness && !liveness || r.Method != http.MethodGet && r.Method != http.MethodHead {
		p.next.ServeHTTP(w, r)
		return
	}
	phase := p.root.Phase()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	closeIfStopping(w, phase)
	if readiness && phase != shutdown.Running || phase == shutdown.Stopped {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintln(w, phase)
}
