package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/internal/requestid"
	"github.com/lull-go/lull/internal/shape"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor/policy"
)

// The errors of a command that are not its aggregate's own.
var (
	// ErrBadRequest refuses a request id that is too long, or other ids or metadata that are not text.
	ErrBadRequest = errors.New("bad request")
	// ErrIDReused refuses a command whose request id the aggregate has seen on another command.
	ErrIDReused = errors.New("the request id was used before, for a different command")
	// ErrVersion rejects a command whose aggregate is not at the version that it expects.
	ErrVersion = errors.New("the aggregate is not at the expected version")
)

// Option says more about a command.
type Option func(options) options

type options struct {
	Request
	Expected int64 `json:",omitempty"`
	Expects  bool  `json:",omitempty"`
}

// RequestID makes a command take effect once, for good: a repeat gets the first outcome, even a
// rejection. An id has up to 256 bytes and is unique within its key. An empty one is ignored. One
// that begins with "lull:" is stored as a hash, so that it cannot be taken for a saga's.
func RequestID(id string) Option { return func(o options) options { o.ID = id; return o } }

// ExpectVersion rejects the command with [ErrVersion] unless the aggregate has that many events.
func ExpectVersion(version int64) Option {
	return func(o options) options { o.Expected, o.Expects = version, true; return o }
}

// CausedBy stores the flow that a command is part of, and its direct cause, with its events.
func CausedBy(correlation, causation string) Option {
	return func(o options) options { o.Correlation, o.Causation = correlation, causation; return o }
}

// Metadata is shown to Decide, and stored with the command's events.
func Metadata(metadata map[string]string) Option {
	return func(o options) options { o.Metadata = maps.Clone(metadata); return o }
}

// request is the message of an aggregate's actor. Its exported fields are its dead letter.
type request[C any] struct {
	Command C
	options
	// anonymous is set if the id is our own. It still lets a retry find a write whose outcome was
	// unknown, but no caller can repeat it, so an outcome without events seldom needs storing.
	anonymous bool `json:"-"`
	read      bool `json:"-"`
}

// RequestID is how package actors learns the id, for a dead letter.
func (r request[C]) RequestID() string { return r.ID }

// String is a dead letter's text. It names the command's type, which JSON drops from an interface.
func (r request[C]) String() string {
	return fmt.Sprintf("%T %+v %+v", r.Command, r.Command, r.options)
}

func newRequest[C any](command C, opts []Option) (request[C], error) {
	r := request[C]{Command: command}
	for _, apply := range opts {
		r.options = apply(r.options)
	}
	if r.anonymous = r.ID == ""; r.anonymous {
		r.ID = uuid.Must(uuid.NewV7()).String() // in order of time, which a database's index likes
	}
	if len(r.ID) > eventstore.MaxRequestIDLength {
		return r, fmt.Errorf("%w: the request id has %d bytes and the limit is %d", ErrBadRequest, len(r.ID), eventstore.MaxRequestIDLength)
	}
	r.ID = requestid.Stored(r.ID)
	text := utf8.ValidString(r.Correlation) && utf8.ValidString(r.Causation)
	for name, value := range r.Metadata {
		text = text && utf8.ValidString(name) && utf8.ValidString(value)
	}
	if !text {
		return r, fmt.Errorf("%w: the correlation id, causation id and metadata must be UTF-8", ErrBadRequest)
	}
	return r, nil
}

func (r Request) withDefaults() Request {
	r.Correlation, r.Causation = cmp.Or(r.Correlation, r.ID), cmp.Or(r.Causation, r.ID)
	return r
}

// fingerprint tells a repeat from another command under the same id. It is never 0, which a record
// holds if it has no fingerprint.
func (r *request[C]) fingerprint() (uint64, error) {
	if r.anonymous {
		return 0, nil
	}
	hash, err := shape.Hash(&r.Command)
	if err != nil {
		return 0, policy.Malformed(fmt.Errorf("a repeat of this command could not be told from another: %w", err))
	}
	return max(hash, 1), nil
}

// rejectionTexts returns the text of err and of each error that it wraps.
func rejectionTexts(err error) []string {
	texts := []string{err.Error()}
	switch wrapper := err.(type) { //nolint:errorlint // this is the walk that errors.Is does
	case interface{ Unwrap() error }:
		if inner := wrapper.Unwrap(); inner != nil {
			texts = append(texts, rejectionTexts(inner)...)
		}
	case interface{ Unwrap() []error }:
		for _, inner := range wrapper.Unwrap() {
			texts = append(texts, rejectionTexts(inner)...)
		}
	}
	return texts
}

// storedRejection is a rejection read back. It matches an error that has the text of any in the
// original's chain, which is how a sentinel survives a restart with no registry.
type storedRejection []string //nolint:errname // named for what it is

func (r storedRejection) Error() string { return r[0] }

func (r storedRejection) Is(target error) bool {
	// A rejection never has the marks of a failure, even if its text is "unavailable".
	return target == actors.ErrRejected || slices.Contains(r, target.Error()) && !isFailure(target)
}
