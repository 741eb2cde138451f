package eventstore

import (
	"context"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

// Snapshots is a cache of aggregates' states. Losing any of it costs only time.
type Snapshots interface {
	// SaveSnapshot returns at once. It calls encode later, off the caller's path, and saves the
	// result unless that is nil. If too many are waiting it reports false and does nothing.
	SaveSnapshot(stream Stream, seq int64, encode func() []byte) bool
	// LoadSnapshot is [SnapshotDriver.LoadSnapshot].
	LoadSnapshot(ctx context.Context, stream Stream) (Snapshot, error)
}

// NewSnapshots returns a snapshot cache on a driver, and registers its writer with the root.
func NewSnapshots(root *supervisor.Root, name string, driver SnapshotDriver, limits Limits) Snapshots {
	return newSnapshots(root, name, driver, limits)
}

type snapshots struct {
	name   string
	root   *supervisor.Root
	limits Limits
	cache  SnapshotDriver
	drafts *resources.Writer[draft]
}

type draft struct {
	stream Stream
	seq    int64
	encode func() []byte
}

func newSnapshots(root *supervisor.Root, name string, driver SnapshotDriver, limits Limits) *snapshots {
	s := &snapshots{name: name, root: root, limits: limits.resolve(), cache: driver}
	s.drafts = resources.NewWriter(root, name+" snapshots", resources.WriterConfig[draft]{
		Write: s.save, MaxItems: 64, MaxPending: 1024, Timeout: s.limits.Timeout,
	})
	return s
}

func (s *snapshots) SaveSnapshot(stream Stream, seq int64, encode func() []byte) bool {
	return s.drafts.TrySubmit(draft{stream, seq, encode}, func(error) {}) == nil
}

func (s *snapshots) LoadSnapshot(ctx context.Context, stream Stream) (Snapshot, error) {
	return call(ctx, s, func(ctx context.Context) (Snapshot, error) { return s.cache.LoadSnapshot(ctx, stream) })
}

func (s *snapshots) save(ctx context.Context, drafts []draft, _ []error) error {
	latest := map[Stream]draft{}
	for _, d := range drafts {
		if d.seq >= latest[d.stream].seq {
			latest[d.stream] = d
		}
	}
	var batch []Snapshot
	bytes := 0
	for _, d := range latest {
		body := d.encode()
		if body == nil || len(body) > s.limits.SnapshotBytes {
			continue
		}
		if bytes += len(body); bytes > s.limits.BatchBytes {
			s.send(ctx, batch)
			batch, bytes = nil, len(body)
		}
		batch = append(batch, Snapshot{d.stream, d.seq, body})
	}
	s.send(ctx, batch)
	return nil
}

func (s *snapshots) send(ctx context.Context, batch []Snapshot) {
	if len(batch) == 0 {
		return
	}
	if err := s.cache.SaveSnapshots(ctx, batch); err != nil {
		s.root.Logger().Warn("snapshots were not saved", "store", s.name, "count", len(batch), "error", err)
	}
}
