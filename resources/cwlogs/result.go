package cwlogs

import "github.com/lull-go/lull/resources/internal/spool"

// Policy says what a last flush that does not succeed does to the stop.
type Policy = spool.Policy

// The policies.
const (
	Warn = spool.Warn // log a warning, and leave the stop clean
	Fail = spool.Fail // also end the stop with shutdown.ErrLost
)

// Result is what an observer is told: the Outcome of the last flush, its Err, and how many lines
// were Sent, left Pending and Dropped in all.
type Result = spool.Result

// Outcome says how the last flush ended.
type Outcome = spool.Outcome

// The outcomes.
const (
	Success   = spool.Success   // nothing is pending
	Timeout   = spool.Timeout   // it ran out of time
	Failure   = spool.Failure   // a request failed, or the service refused lines
	Cancelled = spool.Cancelled // a force, or the caller of Close, cut it short
)
