package aggregate

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/lull-go/lull/internal/guard"
)

const snapshotFormat = 1

// snapshot is the body of a stored snapshot.
type snapshot struct {
	Format  int    `json:"format"`
	Schema  string `json:"schema"`
	Version int64  `json:"version"`
	// Request is the id of the last record covered. It shows that the snapshot is of this very
	// stream, and not of one that has since been restored from a backup or made anew.
	Request []byte `json:"request"`
	State   []byte `json:"state"`
}

// saveSnapshot queues a snapshot of f, whose last record has that request id.
func (k *Kind[S, C, E]) saveSnapshot(key string, f folded[S], requestID string) {
	f.state = k.copy(f.state)
	k.behavior.Snapshots.SaveSnapshot(k.stream(key), f.seq, func() []byte {
		body, err := k.encodeSnapshot(f, requestID)
		if err != nil {
			k.unfaithful.Do(func() {
				k.root.Logger().Warn("a state gets no snapshot, so it loads from its events", "kind", k.name, "key", key, "error", err)
			})
		}
		return body
	})
}

// encodeSnapshot refuses a state that does not come back as it went in. Loading that would give a
// wrong result, silently.
func (k *Kind[S, C, E]) encodeSnapshot(f folded[S], requestID string) (_ []byte, err error) {
	defer guard.Recover(&err)
	data, err := k.events.codec.Marshal(&f.state)
	if err != nil {
		return nil, err
	}
	var back S
	if err := k.events.codec.Unmarshal(data, &back); err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(back, f.state) {
		return nil, errors.New("it changes when it is encoded and decoded: look for unexported or interface fields")
	}
	return json.Marshal(snapshot{snapshotFormat, k.schema, f.version, []byte(requestID), data})
}

// loadSnapshot returns the stored state, or the empty one if that is in any doubt.
func (k *Kind[S, C, E]) loadSnapshot(ctx context.Context, key string, within bound) folded[S] {
	stored, err := k.behavior.Snapshots.LoadSnapshot(ctx, k.stream(key))
	var s snapshot
	if err != nil || stored.Seq < 1 || stored.Seq > within.seq || json.Unmarshal(stored.Body, &s) != nil {
		return folded[S]{}
	}
	f := folded[S]{seq: stored.Seq, version: s.Version}
	if s.Format != snapshotFormat || s.Schema != k.schema || s.Version > within.version || k.events.codec.Unmarshal(s.State, &f.state) != nil {
		return folded[S]{}
	}
	last, err := k.store.Load(ctx, k.stream(key), f.seq-1, 1)
	if err != nil || len(last) == 0 || last[0].RequestID != string(s.Request) {
		return folded[S]{}
	}
	return f
}
