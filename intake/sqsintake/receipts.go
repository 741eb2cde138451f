package sqsintake

import (
	"slices"
	"sync"
	"time"

	"github.com/lull-go/lull/intake"
)

// receipts knows which messages this process has received, and until when they are its own.
type receipts struct {
	fifo bool

	mu        sync.Mutex
	byHandle  map[string]*receipt // by the record's handle
	byMessage map[string]*receipt // the latest of each
	lines     map[string]*line    // by key; none is broken
}

type receipt struct {
	message string
	latest  string // the handle that SQS honours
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

func newReceipts(fifo bool) *receipts {
	return &receipts{fifo: fifo, byHandle: map[string]*receipt{}, byMessage: map[string]*receipt{}, lines: map[string]*line{}}
}

// hold takes in what a poll has received, and returns it without the duplicates that a standard
// queue may deliver of a message that is still hidden. Any other second receipt shows a lapse.
func (rs *receipts) hold(received []intake.Record, until time.Time) (records []intake.Record) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, record := range received { // first, so that none of these joins a line that another breaks
		if earlier := rs.byMessage[record.Ref]; earlier != nil {
			if !rs.fifo && !earlier.leaving && rs.current(earlier) {
				earlier.latest = record.Handle
				continue
			}
			rs.lapse(earlier)
		}
		records = append(records, record)
	}
	for _, record := range records {
		l := rs.lines[record.Key]
		if l == nil {
			if l = (&line{key: record.Key}); record.Key != "" {
				rs.lines[record.Key] = l
			}
		}
		l.members++
		r := &receipt{message: record.Ref, latest: record.Handle, line: l, until: until}
		rs.byHandle[record.Handle], rs.byMessage[record.Ref] = r, r
	}
	return records
}

// latest returns the handles to give SQS for those of some records.
func (rs *receipts) latest(handles []string) []string {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	handles = slices.Clone(handles)
	for i, handle := range handles {
		if r := rs.byHandle[handle]; r != nil {
			handles[i] = r.latest
		}
	}
	return handles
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
