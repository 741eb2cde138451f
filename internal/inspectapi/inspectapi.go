// Package inspectapi is the JSON that package inspect serves, to its page and to the lull command.
// Every string in it is printable, so it can go to a terminal as it stands.
package inspectapi

import (
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/shutdown"
)

// MaxLimit is the most keys of a kind, or letters, that one answer holds.
const MaxLimit = 1000

// Status is the answer to GET api/status.
type Status struct {
	Phase      shutdown.Phase `json:"phase"`
	Access     Access         `json:"access"`
	Components []string       `json:"components"`
	Kinds      []Kind         `json:"kinds"`
	Intakes    []Intake       `json:"intakes"`
	Events     []Event        `json:"events"`
}

// Access is what a request may do.
type Access string

// The levels of access.
const (
	ReadOnly Access = "read-only" // the handler has no token
	Locked   Access = "locked"    // the request did not bring it
	Unlocked Access = "unlocked"
)

// Kind is a kind of actor. Its rates are per second.
type Kind struct {
	Name        string  `json:"name"`
	Resident    int     `json:"resident"`
	Queued      int     `json:"queued"`
	Running     int     `json:"running"`
	Failing     int     `json:"failing"`
	BreakerOpen bool    `json:"breaker_open"`
	Finished    int64   `json:"finished"`
	Failures    int64   `json:"failures"`
	Restarts    int64   `json:"restarts"`
	DeadLetters int64   `json:"dead_letters"`
	Rate        float64 `json:"rate"`
	FailureRate float64 `json:"failure_rate"`
	HasSink     bool    `json:"has_sink"`
	Stuck       []Stuck `json:"stuck"`
	Hottest     []Hot   `json:"hottest"`
}

// Stuck is an [actors.Stuck].
type Stuck struct {
	Key      string            `json:"key"`
	State    actors.StuckState `json:"state"`
	Age      time.Duration     `json:"age_ns"`
	Attempts int               `json:"attempts"`
	Queued   int               `json:"queued"`
	Source   string            `json:"source"`
	Error    string            `json:"error"`
}

// Hot is an [actors.Hot].
type Hot struct {
	Key    string  `json:"key"`
	Rate   float64 `json:"rate"`
	Queued int     `json:"queued"`
}

// Intake is an intake and the parts that it is reading.
type Intake struct {
	Name  string `json:"name"`
	Parts []Part `json:"parts"`
}

// Part is a partition, stream or queue. Its room is in records, and 0 if no bytes are left either.
type Part struct {
	Name string `json:"name"`
	Held int    `json:"held"`
	Room *int   `json:"room"` // nil if there is no bound
	Lag  *int64 `json:"lag"`  // nil if the source cannot tell
}

// Event is a supervisor's event.
type Event struct {
	Time      time.Time `json:"time"`
	What      string    `json:"what"`
	Component string    `json:"component"`
	Key       string    `json:"key"`
	Attempts  int       `json:"attempts"`
	Error     string    `json:"error"`
}

// Letters is the answer to GET api/letters.
type Letters struct {
	Letters []Letter `json:"letters"`
	// More is set if there are letters after these.
	More bool `json:"more"`
}

// Letter is a dead letter without its content.
type Letter struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	Kind     string    `json:"kind"`
	Key      string    `json:"key"`
	Source   string    `json:"source"`
	Attempts int       `json:"attempts"`
	Error    string    `json:"error"`
}

// Content is the answer to GET api/letter.
type Content struct {
	Letter
	RequestID string   `json:"request_id"`
	Intake    string   `json:"intake"`
	Headers   []string `json:"headers"`
	// Preview is the start of the payload, as lines of text.
	Preview []string `json:"preview"`
	Payload []byte   `json:"payload"`
}

// Failure is the body of every answer that is not a success.
type Failure struct {
	Error string `json:"error"`
}
