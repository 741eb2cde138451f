package supervisor

import (
	"context"
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

func (r *Root) newSystem() *actor.ActorSystem {
	if r.cfg.System != nil {
		return r.cfg.System
	}
	return actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(demoted{r.cfg.Logger.Handler()}) }),
		// A dead letter starts a goroutine that lives this long, and none should outlast the stop.
		actor.WithDeadLetterThrottleInterval(time.Microsecond),
	)
}

// demoted logs at debug level what Proto.Actor logs at info, so that a healthy runtime is quiet.
type demoted struct{ slog.Handler }

func demote(level slog.Level) slog.Level {
	if level == slog.LevelInfo {
		return slog.LevelDebug
	}
	return level
}

func (d demoted) Enabled(ctx context.Context, level slog.Level) bool {
	return d.Handler.Enabled(ctx, demote(level))
}

func (d demoted) Handle(ctx context.Context, record slog.Record) error {
	record.Level = demote(record.Level)
	return d.Handler.Handle(ctx, record)
}
