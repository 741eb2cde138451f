package aggregate

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"reflect"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/seal"
	"github.com/lull-go/lull/internal/shape"
	"github.com/lull-go/lull/resources/eventstore"
)

const snapshotFormat = 1

// snapshot is the body of a stored snapshot.
type snapshot struct {
	Format  int    `json:"format"`
	Schema  string `json:"schema"`
	Version int64  `json:"version"`
	// Last is the checksum of the last record covered. It shows that the snapshot is of this very
	// stream, and not of one that has since been restored from a backup or made anew.
	Last  uint32 `json:"last"`
	State []byte `json:"state"`
}

func checksum(r eventstore.Record) uint32 {
	return crc32.ChecksumIEEE(append([]byte(r.RequestID), r.Body...))
}

// saveSnapshot queues a snapshot of f, which ends with the record given.
func (k *Kind[S, C, E]) saveSnapshot(key string, f folded[S], last eventstore.Record) {
	if !k.plain && shape.Aliased(f.state) {
		k.warnNoSnapshot(key, errors.New("two of its parts share memory, which they would not after decoding"))
		return
	}
	f.state = k.copy(f.state)
	k.behavior.Snapshots.SaveSnapshot(k.stream(key), f.seq, func() []byte {
		body, err := k.encodeSnapshot(f, last)
		if err != nil {
			k.warnNoSnapshot(key, err)
		}
		return body
	})
}

func (k *Kind[S, C, E]) warnNoSnapshot(key string, err error) {
	k.unfaithful.Do(func() {
		k.root.Logger().Warn("a state gets no snapshot, so it loads from its events", "kind", k.name, "key", key, "error", err)
	})
}

// encodeSnapshot refuses a state that does not come back as it went in. Loading that would give a
// wrong result, silently.
func (k *Kind[S, C, E]) encodeSnapshot(f folded[S], last eventstore.Record) (_ []byte, err error) {
	defer guard.Recover(&err)
	value := any(&f.state)
	if reflect.TypeFor[S]().Kind() == reflect.Pointer {
		value = f.state
	}
	data, err := k.events.codec.Marshal(value)
	if err != nil {
		return nil, err
	}
	back, err := k.decodeState(data)
	if err != nil {
		return nil, err
	}
	if !shape.Equal(back, f.state) {
		return nil, errors.New("it changes when it is encoded and decoded: look for unexported or interface fields")
	}
	return seal.Marshal(&snapshot{snapshotFormat, k.schema(), f.version, checksum(last), data})
}

// loadSnapshot returns the stored state, or the empty one if that is in any doubt.
func (k *Kind[S, C, E]) loadSnapshot(ctx context.Context, key string, within bound) folded[S] {
	stored, err := k.behavior.Snapshots.LoadSnapshot(ctx, k.stream(key))
	if err != nil && ctx.Err() == nil {
		k.unreachable.Do(func() {
			k.root.Logger().Warn("a snapshot could not be read, so its state loads from its events", "kind", k.name, "error", err)
		})
	}
	var s snapshot
	if err != nil || stored.Seq < 1 || stored.Seq > within.seq || seal.Check(stored.Body) != nil || json.Unmarshal(stored.Body, &s) != nil {
		return folded[S]{}
	}
	if s.Format != snapshotFormat || s.Schema != k.schema() || s.Version > within.version {
		return folded[S]{}
	}
	last, err := k.store.Load(ctx, k.stream(key), stored.Seq-1, 1)
	if err != nil || len(last) == 0 || checksum(last[0]) != s.Last {
		return folded[S]{}
	}
	state, err := k.decodeState(s.State)
	if err != nil {
		return folded[S]{}
	}
	return folded[S]{state, stored.Seq, s.Version}
}

func (k *Kind[S, C, E]) decodeState(data []byte) (_ S, err error) {
	defer guard.Recover(&err)
	return unmarshal[S](k.events.codec, data, reflect.TypeFor[S]())
}
