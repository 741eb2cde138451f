// Package buffering holds the settings and the result of the buffer behind packages cwlogs and
// cwmetrics. That buffer never makes a caller wait: it sends on a timer, keeps what it could not
// send, drops the oldest items when it is full, and flushes once more as the runtime stops.
package buffering

import "time"

// Config holds a buffer's settings. The zero value is the defaults.
type Config struct {
	// Interval is the time between flushes. A full request, or a buffer that is half full, goes at once.
	// Default 5 s.
	Interval time.Duration
	// MaxPending bounds the items that wait, beside one request in flight. Past it the oldest are
	// dropped and counted. Default 100,000.
	MaxPending int
	// MaxPendingBytes bounds their size. It must hold one request, for which 1 MiB is enough.
	// Default 32 MiB.
	MaxPendingBytes int
	// FlushTimeout bounds the last flush. Default 5 s.
	FlushTimeout time.Duration
	// FailStop ends the stop with shutdown.ErrLost if the last flush does not succeed. By default
	// that is only a warning, and the stop is clean.
	FailStop bool
	// Observer is told once how the last flush ended. The stop waits at most 100 ms for it. Default
	// none.
	Observer func(Result)
}

// Result is the account of a buffer's life. Each item that it took is in exactly one count.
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

// Outcome says how the last flush ended.
type Outcome string

// The outcomes.
const (
	Success   Outcome = "success"   // nothing is pending
	Timeout   Outcome = "timeout"   // it ran out of time
	Failure   Outcome = "failure"   // a request failed, or the service refused items
	Cancelled Outcome = "cancelled" // a force, or the caller of Close, cut it short
)
