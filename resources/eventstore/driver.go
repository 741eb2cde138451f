// Package eventstore is the contract between aggregates and databases.
//
// A stream is one aggregate's records, numbered from 1. A record is the outcome of one command:
// its events, or its rejection. A database implements [Driver], which sees records as opaque bytes,
// and [New] adds batching, limits and timeouts. Package storetest checks a driver.
package eventstore

import (
	"context"
	"errors"
)

// The limits on names, in bytes. Within them any bytes are allowed, and case matters.
const (
	MaxKindLength      = 128
	MaxKeyLength       = 1024
	MaxRequestIDLength = 256
)

// The errors that mean something other than "the database is unavailable".
var (
	// ErrConflict refuses an append that does not follow its stream's last record, or that holds a
	// request id which the stream has already.
	ErrConflict = errors.New("the stream has changed, or has the request already")
	// ErrFormat refuses data in a format newer than this release knows.
	ErrFormat = errors.New("stored by a newer release of lull: upgrade this program")
)

// Stream names one aggregate.
type Stream struct{ Kind, Key string }

// Record is one stored [Commit].
type Record struct {
	// Seq is the record's place in its stream.
	Seq int64
	// RequestID is never empty, and is unique in the stream.
	RequestID string
	// Body is the encoded commit. It is JSON, and must come back byte for byte.
	Body []byte
}

// Append adds records to a stream: all of them or none. They have consecutive numbers and distinct
// request ids, and there is at least one.
type Append struct {
	Stream  Stream
	Records []Record
}

// Snapshot is a stream's state after record Seq.
type Snapshot struct {
	Stream Stream
	Seq    int64
	Body   []byte
}

// Driver is what a database provides. It is used concurrently, and by several processes at once.
// A read sees every append that has been confirmed, and none that may yet be undone.
type Driver interface {
	// Append durably stores a batch, in which no stream appears twice. It sets results[i] to
	// [ErrConflict], or to another error of that append alone, and stores the others. An error
	// that does not match resources.ErrNotWritten means that the outcome is unknown.
	Append(ctx context.Context, batch []Append, results []error) error
	// Load returns, in order, up to limit records that follow the one numbered after. It returns
	// fewer only at the end of the stream.
	Load(ctx context.Context, stream Stream, after int64, limit int) ([]Record, error)
	// Find returns the stream's records that have one of up to 256 distinct request ids.
	Find(ctx context.Context, stream Stream, requestIDs []string) ([]Record, error)
	SnapshotDriver
}

// SnapshotDriver keeps each stream's latest snapshot.
type SnapshotDriver interface {
	// SaveSnapshots stores up to 64 snapshots of distinct streams. It leaves out any whose stream
	// has one with a higher Seq.
	SaveSnapshots(ctx context.Context, snapshots []Snapshot) error
	// LoadSnapshot returns a snapshot with Seq 0 if there is none.
	LoadSnapshot(ctx context.Context, stream Stream) (Snapshot, error)
}
