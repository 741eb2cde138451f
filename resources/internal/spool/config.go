package spool

import (
	"context"
	"log/slog"
	"time"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources/buffering"
)

func resolve(check *settings.Check, c buffering.Config, batchBytes int) buffering.Config {
	settings.Default(check, "Buffer.Interval", &c.Interval, 5*time.Second)
	settings.Default(check, "Buffer.FlushTimeout", &c.FlushTimeout, 5*time.Second)
	settings.Default(check, "Buffer.MaxPending", &c.MaxPending, 100_000)
	settings.Default(check, "Buffer.MaxPendingBytes", &c.MaxPendingBytes, 32<<20)
	check.Require(c.MaxPendingBytes >= batchBytes, "Buffer.MaxPendingBytes is %d: it must hold one request, of %d", c.MaxPendingBytes, batchBytes)
	return c
}

// Limits are a service's bounds on one request.
type Limits[T any] struct {
	Items, Bytes int
	// Size is what an item counts toward Bytes, and never more than that.
	Size func(T) int
	// Cut returns how many of the leading items, at least one, may go together. It is optional.
	Cut func([]T) int
}

// Sink is where a spool sends its items.
type Sink[T any] struct {
	// Open runs during start-up. It is optional, and Send may come without it.
	Open func(context.Context) error
	// Send makes one request. If the service refuses some items for good, it returns how many and
	// why, and the rest count as sent. With any other error the whole batch is kept.
	Send func(ctx context.Context, batch []T) (refused int, err error)
	// Logger gets the spool's warnings. It must not write to the spool.
	Logger *slog.Logger
}
