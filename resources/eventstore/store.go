package eventstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// Store is where aggregates keep their events. Errors that are the database's are marked
// [policy.ErrUnavailable].
type Store interface {
	// Append returns once the records are durable, joined with other callers' into one write. Its
	// error matches [ErrConflict], [resources.ErrNotWritten] or [resources.ErrOutcomeUnknown].
	Append(ctx context.Context, a Append) error
	// Load is [Driver.Load].
	Load(ctx context.Context, stream Stream, after int64, limit int) ([]Record, error)
	// Find is [Driver.Find].
	Find(ctx context.Context, stream Stream, requestIDs []string) ([]Record, error)
	// Limits returns what one append may hold.
	Limits() Limits
	Snapshots

	identity() *store
}

// Same reports whether two values are one store, even if a type that embeds it stands between.
func Same(a, b Store) bool { return a.identity() == b.identity() }

func (s *store) identity() *store { return s }

// LogStore is a store that can be subscribed to.
type LogStore interface {
	Store
	Log
	// OnAppend registers, before start-up, a function that is called after this process may have
	// added up to that many records to the log, and before the writers are told. It must not block.
	OnAppend(func(records int))
}

// Limits are a database's bounds. The zero value is the defaults.
type Limits struct {
	// RecordBytes bounds a record's body, and so one command's events. Default 1 MiB.
	RecordBytes int
	// AppendRecords bounds the records of one append. Default 256.
	AppendRecords int
	// BatchAppends bounds the appends of one batch. Default 512.
	BatchAppends int
	// BatchBytes bounds a batch, and so an append, as [Append.Size] counts. Default 4 MiB.
	BatchBytes int
	// SnapshotBytes bounds a snapshot. A larger state gets none. Default 8 MiB.
	SnapshotBytes int
	// Lanes is how many batches may be in flight. Default 1.
	Lanes int
	// Timeout bounds one write or read. Default 10 s.
	Timeout time.Duration
}

func (l Limits) resolve() Limits {
	var unchecked settings.Check // a driver's constants, not a user's settings
	settings.Default(&unchecked, "", &l.RecordBytes, 1<<20)
	settings.Default(&unchecked, "", &l.AppendRecords, 256)
	settings.Default(&unchecked, "", &l.BatchAppends, 512)
	settings.Default(&unchecked, "", &l.BatchBytes, 4<<20)
	settings.Default(&unchecked, "", &l.SnapshotBytes, 8<<20)
	settings.Default(&unchecked, "", &l.Timeout, 10*time.Second)
	return l
}

// Size returns the bytes of a record in a stream, names included.
func (s Stream) Size(r Record) int { return len(s.Kind) + len(s.Key) + len(r.RequestID) + len(r.Body) }

// Size returns the bytes of all the records.
func (a Append) Size() (bytes int) {
	for _, r := range a.Records {
		bytes += a.Stream.Size(r)
	}
	return bytes
}

// New returns a store on a driver, and registers its writers with the root. Register the driver's
// client, and the check of its schema, first.
func New(root *supervisor.Root, name string, driver Driver, limits Limits) Store {
	return newStore(root, name, driver, limits)
}

// NewWithLog is [New] for a database that keeps a log.
func NewWithLog(root *supervisor.Root, name string, driver LogDriver, limits Limits) LogStore {
	return logStore{store: newStore(root, name, driver, limits), log: driver}
}

type store struct {
	*snapshots
	driver    Driver
	appends   *resources.Writer[Append]
	listeners []func(int)
}

func newStore(root *supervisor.Root, name string, driver Driver, limits Limits) *store {
	s := &store{snapshots: newSnapshots(root, name, driver, limits), driver: driver}
	s.appends = resources.NewWriter(root, name+" events", resources.WriterConfig[Append]{
		Write:    s.write,
		Size:     Append.Size,
		Key:      func(a Append) string { return a.Stream.Key },
		Lanes:    s.limits.Lanes,
		MaxItems: s.limits.BatchAppends,
		MaxBytes: s.limits.BatchBytes,
		Timeout:  s.limits.Timeout,
	})
	return s
}

func (s *store) Limits() Limits { return s.limits }

func (s *store) Append(ctx context.Context, a Append) error {
	if err := s.check(a); err != nil {
		return fmt.Errorf("%s: %w: %w", s.name, resources.ErrNotWritten, err)
	}
	err := s.appends.Write(ctx, a)
	if err == nil || errors.Is(err, ErrConflict) || errors.Is(err, resources.ErrTooLarge) {
		return err
	}
	if !errors.Is(err, resources.ErrNotWritten) && !errors.Is(err, resources.ErrOutcomeUnknown) {
		err = fmt.Errorf("%s: %w: %w", s.name, resources.ErrOutcomeUnknown, err)
	}
	return policy.Unavailable(err)
}

func (s *store) check(a Append) error {
	if n := len(a.Records); n == 0 || n > s.limits.AppendRecords {
		return fmt.Errorf("an append holds 1 to %d records, not %d", s.limits.AppendRecords, n)
	}
	if kind, key := len(a.Stream.Kind), len(a.Stream.Key); kind > MaxKindLength || key > MaxKeyLength {
		return fmt.Errorf("a kind has up to %d bytes and a key up to %d, not %d and %d", MaxKindLength, MaxKeyLength, kind, key)
	}
	ids := make(map[string]struct{}, len(a.Records))
	for i, r := range a.Records {
		switch ids[r.RequestID] = struct{}{}; {
		case len(ids) == i:
			return errors.New("an append's records must have distinct request ids")
		case r.Seq < 1 || r.Seq != a.Records[0].Seq+int64(i):
			return errors.New("an append's records must have consecutive, positive numbers")
		case r.RequestID == "" || len(r.RequestID) > MaxRequestIDLength:
			return fmt.Errorf("a request id has 1 to %d bytes, not %d", MaxRequestIDLength, len(r.RequestID))
		case len(r.Body) > s.limits.RecordBytes:
			return fmt.Errorf("%w: a record has %d bytes and the limit is %d", resources.ErrTooLarge, len(r.Body), s.limits.RecordBytes)
		}
	}
	return nil
}

// write gives the driver runs of distinct streams. A stream appears twice only when a caller has
// given up on a write and tried again, so nearly every batch is one run.
func (s *store) write(ctx context.Context, batch []Append, results []error) error {
	defer func() {
		records := 0
		for _, a := range batch {
			records += len(a.Records)
		}
		for _, listener := range s.listeners {
			listener(records)
		}
	}()
	for from := 0; from < len(batch); {
		to := from + distinct(batch[from:])
		if err := s.driver.Append(ctx, batch[from:to], results[from:to]); err != nil {
			for i := from; i < len(batch); i++ {
				if results[i] == nil {
					results[i] = fmt.Errorf("%s: %w", s.name, err)
				}
			}
			break
		}
		from = to
	}
	return nil
}

// distinct returns the length of the longest prefix in which no stream repeats.
func distinct(batch []Append) int {
	if len(batch) == 1 {
		return 1
	}
	seen := make(map[Stream]struct{}, len(batch))
	for i, a := range batch {
		if seen[a.Stream] = struct{}{}; len(seen) == i {
			return i
		}
	}
	return len(batch)
}

func (s *store) Load(ctx context.Context, stream Stream, after int64, limit int) ([]Record, error) {
	return page(ctx, s.snapshots, limit, func(ctx context.Context) ([]Record, error) { return s.driver.Load(ctx, stream, max(after, 0), limit) })
}

func (s *store) Find(ctx context.Context, stream Stream, requestIDs []string) ([]Record, error) {
	return page(ctx, s.snapshots, len(requestIDs), func(ctx context.Context) ([]Record, error) { return s.driver.Find(ctx, stream, requestIDs) })
}

// page keeps a limit of none from the driver, whose database may take it for no limit.
func page[T any](ctx context.Context, s *snapshots, limit int, query func(context.Context) ([]T, error)) ([]T, error) {
	if limit < 1 {
		return nil, nil
	}
	return call(ctx, s, query)
}

// call bounds a request in time, and marks the database's errors.
func call[T any](ctx context.Context, s *snapshots, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, s.limits.Timeout)
	defer cancel()
	result, err := request(ctx)
	if err != nil && !errors.Is(err, ErrClaimed) {
		err = policy.Unavailable(fmt.Errorf("%s: %w", s.name, err))
	}
	return result, err
}
