package lifecycle

import (
	"time"

	"github.com/lull-go/lull/internal/settings"
)

// ResolveStop fills in the times of a stop and checks that they fit together, for the runtime and
// the simulator alike. Each mistake begins with its field, by which a model finds its line.
func ResolveStop(c *settings.Check, timeoutField string, timeout, quiet, listenerDelay *time.Duration) {
	settings.Default(c, timeoutField, timeout, 25*time.Second)
	settings.Default(c, "QuietPeriod", quiet, 100*time.Millisecond)
	settings.Default(c, "ListenerDelay", listenerDelay, 0)
	c.Require(*quiet < *timeout-*listenerDelay,
		"QuietPeriod is %v: with the listener delay (%v) it must be shorter than the stop timeout (%v)", *quiet, *listenerDelay, *timeout)
	c.Require(*listenerDelay == 0 || *listenerDelay < *timeout/2,
		"ListenerDelay is %v: it must be under half of the stop timeout (%v)", *listenerDelay, *timeout)
}
