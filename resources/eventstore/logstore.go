package eventstore

import (
	"context"
	"time"
)

// logStore gives a driver's log the timeout and the error marks of the rest of a store.
type logStore struct {
	*store
	log Log
}

func (s logStore) OnAppend(listener func(int)) { s.listeners = append(s.listeners, listener) }

func (s logStore) ReadLog(ctx context.Context, after Position, limit int) ([]Entry, error) {
	return page(ctx, s.snapshots, limit, func(ctx context.Context) ([]Entry, error) { return s.log.ReadLog(ctx, after, limit) })
}

func (s logStore) Head(ctx context.Context) (Position, error) {
	return call(ctx, s.snapshots, s.log.Head)
}

func (s logStore) Claim(ctx context.Context, name, owner string, term time.Duration) (Position, error) {
	return call(ctx, s.snapshots, func(ctx context.Context) (Position, error) { return s.log.Claim(ctx, name, owner, term) })
}

func (s logStore) SaveCheckpoint(ctx context.Context, name, owner string, at Position) error {
	return s.change(ctx, func(ctx context.Context) error { return s.log.SaveCheckpoint(ctx, name, owner, at) })
}

func (s logStore) Checkpoint(ctx context.Context, name string) (Position, error) {
	return call(ctx, s.snapshots, func(ctx context.Context) (Position, error) { return s.log.Checkpoint(ctx, name) })
}

func (s logStore) Rewind(ctx context.Context, name string) error {
	return s.change(ctx, func(ctx context.Context) error { return s.log.Rewind(ctx, name) })
}

func (s logStore) SetTimer(ctx context.Context, name string, timer Timer) error {
	return s.change(ctx, func(ctx context.Context) error { return s.log.SetTimer(ctx, name, timer) })
}

func (s logStore) DeleteTimer(ctx context.Context, name, id string) error {
	return s.change(ctx, func(ctx context.Context) error { return s.log.DeleteTimer(ctx, name, id) })
}

func (s logStore) Timers(ctx context.Context, name string, limit int) ([]Timer, error) {
	return page(ctx, s.snapshots, limit, func(ctx context.Context) ([]Timer, error) { return s.log.Timers(ctx, name, limit) })
}

func (s logStore) change(ctx context.Context, request func(context.Context) error) error {
	_, err := call(ctx, s.snapshots, func(ctx context.Context) (none struct{}, _ error) { return none, request(ctx) })
	return err
}
