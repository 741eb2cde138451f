package sqsintake

import (
	"sync"
	"time"

	"github.com/lull-go/lull/intake"
)

// receipts knows which messages this process has received, and until when they are its own.
type receipts struct {
	mu        sync.Mutex
	byHandle  map[string]*receipt
	byMessage map[string]*receipt // the latest of each
	lines     map[string]*line    // by key; none is broken
}

type receipt struct {
	message string
	line    *line
	until   time.Time // SQS hides the message at least this long
	leaving bool      // it is being released, so it must not be extended
}

// line is the messages of one key that are held together. When one lapses the line is broken and
// none of them may start, or it would overtake that one. Later receipts begin a new line.
type line struct {
	key     string
	members int
	broken  bool
}

func newReceipts() *receipts {
	return &receipts{byHandle: map[string]*receipt{}, byMessage: map[string]*receipt{}, lines: map[string]*line{}}
}

func (rs *receipts) hold(records []intake.Record, until time.Time) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, record := range records { // first, so that none of these joins a line that another breaks
		if earlier := rs.byMessage[record.Ref]; earlier != nil {
			rs.lapse(earlier)
		}
	}
	for _, record := range records {
		l := rs.lines[record.Key]
		if l == nil {
			if l = (&line{key: record.Key}); record.Key != "" {
				rs.lines[record.Key] = l
			}
		}
		l.members++
		r := &receipt{message: record.Ref, line: l, until: until}
		rs.byHandle[record.Handle], rs.byMessage[record.Ref] = r, r
	}
}

// Holds reports whether a record may start.
func (rs *receipts) Holds(record *intake.Record) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byHandle[record.Handle]
	return r != nil && rs.current(r) && !r.line.broken
}

// due returns the handles of the messages that are ours, but not for the given time.
func (rs *receipts) due(within time.Duration) (handles []string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	horizon := time.Now().Add(within)
	for handle, r := range rs.byHandle {
		if !r.leaving && !r.until.After(horizon) && rs.current(r) {
			handles = append(handles, handle)
		}
	}
	return handles
}

// extended records a message's new time. The zero time says that it is no longer ours.
func (rs *receipts) extended(handle string, until time.Time) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.byHandle[handle]; r != nil && !r.until.IsZero() {
		r.until = until
		rs.current(r)
	}
}

// leave ends a message's extensions, and reports whether it is still ours to release.
func (rs *receipts) leave(handle string) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byHandle[handle]
	if r == nil {
		return false
	}
	r.leaving = true
	return rs.current(r)
}

func (rs *receipts) forget(handle string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byHandle[handle]
	if r == nil {
		return
	}
	delete(rs.byHandle, handle)
	if rs.byMessage[r.message] == r {
		delete(rs.byMessage, r.message)
	}
	if r.line.members--; r.line.members == 0 {
		rs.end(r.line)
	}
}

// The methods below need the lock.

// current reports whether a message is still hidden, and notes the lapse if it is not.
func (rs *receipts) current(r *receipt) bool {
	if time.Now().Before(r.until) {
		return true
	}
	rs.lapse(r)
	return false
}

func (rs *receipts) lapse(r *receipt) {
	r.until = time.Time{}
	rs.end(r.line)
}

func (rs *receipts) end(l *line) {
	if l.broken = true; rs.lines[l.key] == l {
		delete(rs.lines, l.key)
	}
}
