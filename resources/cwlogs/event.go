package cwlogs

import (
	"bytes"
	"strings"
	"time"

	"github.com/lull-go/lull/resources/internal/spool"
)

// The service's limits on PutLogEvents.
const (
	maxEvents     = 10_000
	maxBytes      = 1 << 20
	eventOverhead = 26
	maxMessage    = 1_000_000 - eventOverhead
	maxSpan       = 24 * time.Hour
)

const truncated = " [truncated]"

var limits = spool.Limits[event]{
	Items: maxEvents, Bytes: maxBytes, Cut: withinSpan,
	Size: func(e event) int { return len(e.message) + eventOverhead },
}

type event struct {
	millis  int64
	message string
}

func newEvent(line []byte) event {
	message := strings.ToValidUTF8(string(bytes.TrimSuffix(line, []byte("\n"))), "\uFFFD")
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage-len(truncated)], "") + truncated
	}
	return event{time.Now().UnixMilli(), message}
}

// withinSpan counts the leading events that lie within one request's span. The clock may step back.
func withinSpan(events []event) int {
	first, last := events[0].millis, events[0].millis
	for i, e := range events {
		if first, last = min(first, e.millis), max(last, e.millis); last-first >= maxSpan.Milliseconds() {
			return i
		}
	}
	return len(events)
}
