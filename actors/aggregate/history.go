package aggregate

import (
	"context"
	"fmt"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/internal/requestid"
	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/resources/eventstore"
)

// ReadAt returns the state as it was after the given number of events. If the aggregate has fewer,
// the error is [ErrVersion].
func (k *Kind[S, C, E]) ReadAt(ctx context.Context, key string, version int64) (Result[S, E], error) {
	ctx, release, err := k.admit(ctx, key)
	defer release()
	if err != nil {
		return Result[S, E]{}, err
	}
	f, _, err := k.restore(ctx, key, bound{toTheEnd.seq, version})
	if err == nil && f.version != version {
		err = fmt.Errorf("%w: %s %q has no version %d", ErrVersion, k.name, key, version)
	}
	if err != nil {
		return Result[S, E]{}, err
	}
	return Result[S, E]{Version: version, State: k.view(f.state)}, nil
}

// Cursor is a place in a history. The zero value is its beginning.
type Cursor int64

// MaxPage is the most events that History can be asked for.
const MaxPage = 10_000

// History returns the events after a cursor, and the cursor after them. A page ends with the
// command that brings it to limit, and is empty only at the end of the history.
func (k *Kind[S, C, E]) History(ctx context.Context, key string, after Cursor, limit int) ([]Recorded[E], Cursor, error) {
	if after < 0 || limit < 1 || limit > MaxPage {
		return nil, after, fmt.Errorf("%w: History needs a cursor that it returned, and a limit of 1 to %d", ErrBadRequest, MaxPage)
	}
	ctx, release, err := k.admit(ctx, key)
	defer release()
	if err != nil {
		return nil, after, err
	}
	var page []Recorded[E]
	next := after
	for r, err := range k.records(ctx, key, int64(after)) {
		if err != nil {
			return nil, after, err
		}
		events, err := k.Decode(key, r)
		if err != nil {
			return nil, after, err
		}
		if page, next = append(page, events...), Cursor(r.Seq); len(page) >= limit {
			break
		}
	}
	return page, next, nil
}

// Decode returns the events in one of the kind's stored records, upcast.
func (k *Kind[S, C, E]) Decode(key string, r eventstore.Record) ([]Recorded[E], error) {
	commit, events, err := k.open(key, r)
	if err != nil {
		return nil, err
	}
	recorded := make([]Recorded[E], len(events))
	for i, event := range events {
		recorded[i] = Recorded[E]{
			Event: event, Key: key, Version: commit.Version - int64(len(events)-1-i), Time: commit.Time(),
			Request: Request{r.RequestID, commit.Correlation, commit.Causation, commit.Metadata}, Trace: commit.Trace,
		}
	}
	return recorded, nil
}

// Await waits until any process has handled the command with that request id, and returns its
// outcome as Ask would. It is for commands sent through a broker, and only ctx bounds the wait.
func (k *Kind[S, C, E]) Await(ctx context.Context, key, requestID string) (Result[S, E], error) {
	if requestID == "" || len(requestID) > eventstore.MaxRequestIDLength {
		return Result[S, E]{}, fmt.Errorf("%w: Await needs a request id of 1 to %d bytes", ErrBadRequest, eventstore.MaxRequestIDLength)
	}
	const firstPause, longestPause = 2 * time.Millisecond, 200 * time.Millisecond
	for wait := firstPause; ; wait = min(wait*3/2, longestPause) {
		if result, found, err := k.outcome(ctx, key, requestID); found || err != nil {
			return result, err
		}
		if err := pause.For(ctx, wait); err != nil {
			return Result[S, E]{}, fmt.Errorf("await a command of %s %q: %w", k.name, key, err)
		}
	}
}

func (k *Kind[S, C, E]) outcome(ctx context.Context, key, requestID string) (_ Result[S, E], found bool, _ error) {
	ctx, release, err := k.admit(ctx, key)
	defer release()
	if err != nil {
		return Result[S, E]{}, false, err
	}
	records, err := k.store.Find(ctx, k.stream(key), []string{requestid.Stored(requestID)})
	if err != nil || len(records) == 0 {
		return Result[S, E]{}, false, err
	}
	commit, events, err := k.open(key, records[0])
	if err != nil {
		return Result[S, E]{}, true, err
	}
	f, _, err := k.restore(ctx, key, bound{records[0].Seq, toTheEnd.version})
	if err != nil {
		return Result[S, E]{}, true, err
	}
	return Result[S, E]{Version: f.version, Events: events, State: k.view(f.state)}, true, rejectionOf(commit)
}

// admit takes a lease for a read that goes straight to the store, so that the store stays open.
func (k *Kind[S, C, E]) admit(ctx context.Context, key string) (_ context.Context, release func(), _ error) {
	if err := actors.CheckKey(key); err != nil {
		return ctx, func() {}, err
	}
	return k.root.Lease(ctx)
}
