package spool

import (
	"context"
	"log/slog"
	"time"

	"github.com/lull-go/lull/internal/settings"
)

// Policy says what a last flush that does not succeed does to the stop.
type Policy int

// The policies.
const (
	Warn Policy = iota
	Fail
)

// Outcome says how the last flush ended.
type Outcome string

// The outcomes.
const (
	Success   Outcome = "success"
	Timeout   Outcome = "timeout"
	Failure   Outcome = "failure"
	Cancelled Outcome = "cancelled"
)

// Result is the account of a spool's life. Each item that it took is in exactly one count.
type Result struct {
	Outcome Outcome
	// Err is why the outcome is not a success.
	Err error
	// Sent counts the items that the service accepted.
	Sent int
	// Pending counts those that were left, with any whose request got no answer.
	Pending int
	// Dropped counts those that made room for newer ones, or that the service refused.
	Dropped int
}

// Config is the fields that the public Configs share.
type Config struct {
	Interval, FlushTimeout      time.Duration
	MaxPending, MaxPendingBytes int
	Policy                      Policy
	Observer                    func(Result)
}

func (c Config) resolve(check *settings.Check, batchBytes int) Config {
	settings.Default(check, "Interval", &c.Interval, 5*time.Second)
	settings.Default(check, "FlushTimeout", &c.FlushTimeout, 5*time.Second)
	settings.Default(check, "MaxPending", &c.MaxPending, 100_000)
	settings.Default(check, "MaxPendingBytes", &c.MaxPendingBytes, 32<<20)
	check.Require(c.MaxPendingBytes >= batchBytes, "MaxPendingBytes is %d: it must hold one request, of %d", c.MaxPendingBytes, batchBytes)
	check.Require(c.Policy == Warn || c.Policy == Fail, "Policy is %d: it must be Warn or Fail", c.Policy)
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
