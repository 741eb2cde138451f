package eventstore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/lull-go/lull/internal/seal"
)

// commitFormat is the version of the encoding of a [Commit].
const commitFormat = 1

// Commit is the outcome of one command, as the body of a [Record] holds it.
type Commit struct {
	// Format is the version of this encoding. Encode sets it.
	Format int `json:"format"`
	// Version is how many events the stream has with this commit. A rejection adds none.
	Version int64 `json:"version"`
	// UnixMicro is when the command was decided.
	UnixMicro int64 `json:"time_us"`
	// Fingerprint is a hash of the command, to tell a repeat from a reuse of its request id.
	Fingerprint uint64 `json:"fingerprint,string,omitempty"`
	// Correlation and Causation are stored only where they differ from the request id.
	Correlation string            `json:"correlation,omitempty"`
	Causation   string            `json:"causation,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`
	// Trace is the command's W3C traceparent.
	Trace  string  `json:"trace,omitempty"`
	Events []Event `json:"events,omitempty"`
	// Rejection is the text of the error, and then of each error that it wraps.
	Rejection []string `json:"rejection,omitempty"`
}

// Event is an encoded event: JSON, or Bytes if it has another codec.
type Event struct {
	Name  string          `json:"name"`
	JSON  json.RawMessage `json:"data,omitempty"`
	Bytes []byte          `json:"bytes,omitempty"`
}

// Data returns the event's encoding, of either sort.
func (e Event) Data() []byte {
	if e.JSON != nil {
		return e.JSON
	}
	return e.Bytes
}

// Time returns when the command was decided, in UTC.
func (c *Commit) Time() time.Time { return time.UnixMicro(c.UnixMicro).UTC() }

// Encode returns the body of the commit's record, which ends with a checksum.
func (c *Commit) Encode() ([]byte, error) {
	c.Format = commitFormat
	return seal.Marshal(c)
}

// Decode returns the commit that a record holds. It refuses one that is damaged, and a newer format
// with [ErrFormat].
func (r Record) Decode() (Commit, error) {
	var c Commit
	err := json.Unmarshal(r.Body, &c)
	switch {
	case seal.Check(r.Body) != nil:
		err = seal.ErrBroken
	case c.Format > commitFormat:
		err = fmt.Errorf("it has format %d: %w", c.Format, ErrFormat)
	case err != nil:
	case c.Format < 1 || c.Version < int64(len(c.Events)):
		err = errors.New("it is not a commit")
	default:
		c.Correlation, c.Causation = cmp.Or(c.Correlation, r.RequestID), cmp.Or(c.Causation, r.RequestID)
		return c, nil
	}
	return Commit{}, fmt.Errorf("decode record %d: %w", r.Seq, err)
}
