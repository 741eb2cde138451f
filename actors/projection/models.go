package projection

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"

	"github.com/lull-go/lull/actors/internal/subscription"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// SQLStore is a store that can save a checkpoint in a transaction of the caller's, as those of
// package sqlstore can.
type SQLStore interface {
	eventstore.LogStore
	Transact(ctx context.Context, name, owner string, at eventstore.Position, fn func(*sql.Tx) error) error
}

// NewSQL registers a projection into tables of the store's own database. The checkpoint commits
// with the handlers' writes, so every event takes effect exactly once. One process runs it at a time.
//
// Reset creates or empties the tables. It runs before the first event, and again on a rebuild.
func NewSQL(root *supervisor.Root, name string, store SQLStore, reset func(context.Context, *sql.Tx) error, handlers ...Handler[*sql.Tx]) *Projection {
	return start(root, name, store, model[*sql.Tx]{
		reset: reset, atomic: true,
		update: func(ctx context.Context, run *subscription.Run, at eventstore.Position, change func(*sql.Tx) error) error {
			return store.Transact(ctx, storedName(name), run.Owner, at, change)
		},
	}, handlers)
}

// New registers a projection into anything durable, which the handlers reach through client. One
// process runs it at a time. The checkpoint is saved after the handlers, so a crash repeats the
// last events: make them idempotent, for instance by comparing each event's Version.
//
// Reset empties the read model. It runs before the first event, and again on a rebuild.
func New[T any](root *supervisor.Root, name string, store eventstore.LogStore, client T, reset func(context.Context, T) error, handlers ...Handler[T]) *Projection {
	return start(root, name, store, model[T]{
		reset: reset,
		update: func(_ context.Context, _ *subscription.Run, _ eventstore.Position, change func(T) error) error {
			return change(client)
		},
	}, handlers)
}

// Memory is a projection into a value of type S.
type Memory[S any] struct {
	*Projection
	mu     sync.RWMutex
	value  S
	resets atomic.Int64 // changed under mu
}

// NewMemory registers a projection into memory. Each process builds its own, from the zero S and
// the start of the log, every time it starts; every event takes effect exactly once. A handler
// that fails must not have changed the value.
func NewMemory[S any](root *supervisor.Root, name string, store eventstore.LogStore, handlers ...Handler[*S]) *Memory[S] {
	m := &Memory[S]{}
	m.Projection = start(root, name, store, model[*S]{
		private: true,
		reset:   func(_ context.Context, s *S) error { *s = *new(S); m.resets.Add(1); return nil },
		update: func(_ context.Context, _ *subscription.Run, _ eventstore.Position, change func(*S) error) error {
			m.mu.Lock()
			defer m.mu.Unlock()
			return change(&m.value)
		},
	}, handlers)
	return m
}

// Read waits as [Projection.Wait] does, and then shows read the value, which it must not change or
// keep.
func (m *Memory[S]) Read(ctx context.Context, read func(S)) error {
	return m.readAfter(ctx, m.Wait, read)
}

// readAfter waits again if a rebuild comes between the wait and the read.
func (m *Memory[S]) readAfter(ctx context.Context, wait func(context.Context) error, read func(S)) error {
	for {
		resets := m.resets.Load()
		if err := wait(ctx); err != nil {
			return err
		}
		if m.show(resets, read) {
			return nil
		}
	}
}

// show declines if a rebuild has emptied the value since resets was counted.
func (m *Memory[S]) show(resets int64, read func(S)) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	whole := m.resets.Load() == resets
	if whole {
		read(m.value)
	}
	return whole
}
