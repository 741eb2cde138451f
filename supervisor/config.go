package supervisor

import (
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/supervisor/internal/lifecycle"
)

// NoQuietPeriod is the [Config.QuietPeriod] that closes admission the moment that no work is left.
const NoQuietPeriod time.Duration = 1

// Config holds a runtime's settings. The zero value is the defaults.
type Config struct {
	// StartTimeout bounds the whole of start-up. Default 30 s.
	StartTimeout time.Duration
	// StopTimeout bounds a graceful stop from the moment it begins. The last call comes at half
	// of it, and force at its end. Default 25 s.
	StopTimeout time.Duration
	// QuietPeriod is how long a stop must see no work before it closes admission. [NoQuietPeriod] means
	// none. Default 100 ms.
	QuietPeriod time.Duration
	// ListenerDelay keeps listeners open after readiness has turned false, so that a load
	// balancer can notice. It must be under half of StopTimeout. Default none.
	ListenerDelay time.Duration
	// ForceTimeout bounds the clean-up after a force. Default 2 s.
	ForceTimeout time.Duration
	// Logger gets all logs, Proto.Actor's too. A healthy runtime logs nothing at info level. Default
	// [slog.Default].
	Logger *slog.Logger
	// Observer is told of every [Event], in order, on a goroutine of its own. Nothing waits for it, so
	// its last calls may come just after Stop has returned. If it falls 4,096 events behind, it misses
	// further ones but for changes of phase. Default none.
	Observer func(Event)
	// MeterProvider gets the runtime's metrics. Shut it down after the stop, so that it can export
	// the report. The global provider is never used. Default none.
	MeterProvider metric.MeterProvider
	// TracerProvider gets the runtime's spans. Without one, a sender's trace is still passed on. Default
	// none.
	TracerProvider trace.TracerProvider
	// System is the Proto.Actor system to live in. It is never shut down. Default: a private one.
	System *actor.ActorSystem
}

// Config returns the runtime's settings, with the defaults filled in.
func (r *Root) Config() Config { return r.cfg }

func (c Config) resolve() (Config, error) {
	var check settings.Check
	settings.Default(&check, "StartTimeout", &c.StartTimeout, 30*time.Second)
	lifecycle.ResolveStop(&check, "StopTimeout", &c.StopTimeout, &c.QuietPeriod, &c.ListenerDelay)
	settings.Default(&check, "ForceTimeout", &c.ForceTimeout, 2*time.Second)
	if c.Logger == nil {
		c.Logger = slog.Default()
	}
	return c, check.Err()
}
