package aggregate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor/policy"
)

// instance is one aggregate's actor.
type instance[S, C, E any] struct {
	kind *Kind[S, C, E]
	key  string
	folded[S]
	loaded      bool
	evolving    bool  // set while Evolve runs, so that its panic is known to have left a mess
	snapshotted int64 // the record at which the last snapshot was taken
}

type call[S, C, E any] = actors.Call[request[C], Result[S, E]]

func (k *Kind[S, C, E]) newInstance(key string) *instance[S, C, E] {
	return &instance[S, C, E]{kind: k, key: key}
}

// Receive makes an instance an [actors.Actor]. Its kind calls ReceiveBatch.
func (a *instance[S, C, E]) Receive(ctx context.Context, r request[C]) (Result[S, E], error) {
	calls := []call[S, C, E]{{Context: ctx, Message: r, Asked: true}}
	a.ReceiveBatch(ctx, calls)
	return calls[0].Reply, calls[0].Err
}

// maxRounds is how often a batch is decided before another writer is taken to have won.
const maxRounds = 64

// ReceiveBatch decides the waiting commands in order and appends once. It assumes that its state is
// current and that no request is a repeat; the store says if not, and then it learns and goes again.
func (a *instance[S, C, E]) ReceiveBatch(ctx context.Context, calls []call[S, C, E]) int {
	b := batch[S, C, E]{instance: a, calls: calls}
	err := b.settle(ctx)
	handled := len(b.calls)
	if b.doubt != nil {
		// A call that was in a write of unknown outcome must not be offered again as if it were new.
		handled = b.doubted
		fail(calls[len(b.calls):handled], fmt.Errorf("%w: %w", actors.ErrMaybeHandled, b.doubt))
		if err != nil {
			err = fmt.Errorf("%w: %w", actors.ErrMaybeHandled, errors.Join(b.doubt, err))
		}
	}
	if err != nil {
		fail(b.calls, err)
	}
	return handled
}

func fail[S, C, E any](calls []call[S, C, E], err error) {
	for i := range calls {
		calls[i].Reply, calls[i].Err = Result[S, E]{}, err
	}
}

// batch is what an instance knows while it works on some calls.
type batch[S, C, E any] struct {
	*instance[S, C, E]
	calls []call[S, C, E]
	// stored holds the records, found so far, that have the id of one of the calls.
	stored   map[string]eventstore.Record
	searched bool  // whether the store has been asked for them
	fresh    bool  // whether the state was read from the store after the calls came, and covers stored
	doubt    error // of a write that may have landed
	doubted  int   // how many calls that write was for
}

// settle gives a result to every call that it leaves in the batch, or returns the error of them all.
func (b *batch[S, C, E]) settle(ctx context.Context) (err error) {
	defer guard.Recover(&err)
	for round := range maxRounds {
		if done, err := b.attempt(ctx, round); done || err != nil {
			return err
		}
	}
	return policy.Unavailable(fmt.Errorf("%s %q: %w, %d times in a row", b.kind.name, b.key, eventstore.ErrConflict, maxRounds))
}

// attempt is one round. It is done if every call that is left in the batch has its result.
func (b *batch[S, C, E]) attempt(ctx context.Context, round int) (done bool, err error) {
	if err := b.load(ctx); err != nil {
		return false, err
	}
	base := b.folded
	b.loaded = false // until the draft is known to be stored: Evolve may change the state in place
	d := draft[S, C, E]{batch: *b}
	failure := d.decideAll(ctx)

	if failure != nil {
		b.rollBack(base)
		switch {
		case d.decided > 0: // one command's failure fails none before it
			b.calls = b.calls[:d.decided]
			return false, nil
		case !b.searched: // it may be a repeat, or have been decided on a stale state
			return false, b.learn(ctx, true)
		default:
			b.calls = b.calls[:1]
			return false, failure
		}
	}
	b.calls = b.calls[:d.decided]
	if len(d.records) == 0 {
		return b.confirm(ctx)
	}

	err = b.kind.store.Append(ctx, eventstore.Append{Stream: b.kind.stream(b.key), Records: d.records})
	if err == nil {
		b.loaded = true
		if b.seq-b.snapshotted >= int64(b.kind.behavior.SnapshotEvery) {
			b.snapshotted = b.seq
			b.kind.saveSnapshot(b.key, b.folded, d.records[len(d.records)-1])
		}
		return true, nil
	}
	b.rollBack(base)
	switch {
	case errors.Is(err, eventstore.ErrConflict):
		// Catching up usually explains a conflict, and a second read would only lose the next race.
		return false, b.resolve(ctx, base.seq, round%4 == 3)
	case errors.Is(err, resources.ErrOutcomeUnknown) && b.doubt == nil:
		// If the write lands even later than this look, it and the next one conflict.
		b.doubt, b.doubted = err, len(b.calls)
		return false, b.learn(ctx, true)
	default:
		return false, err
	}
}

// confirm checks that answers which wrote nothing rest on a state as recent as their calls.
func (b *batch[S, C, E]) confirm(ctx context.Context) (done bool, err error) {
	seq := b.seq
	if b.loaded = true; !b.fresh {
		err = b.learn(ctx, false)
	}
	return b.seq == seq, err
}

// resolve finds the cause of a conflict with a write that followed record seq.
func (b *batch[S, C, E]) resolve(ctx context.Context, seq int64, search bool) error {
	known := len(b.stored)
	if err := b.learn(ctx, search); err != nil || b.seq > seq {
		return err
	}
	if err := b.search(ctx); err != nil {
		return err
	}
	if len(b.stored) == known {
		b.loaded = false // the store is behind this state, as after a restore from a backup
	}
	return nil
}

// learn catches up with the store and, if told to, searches it for the calls' ids.
func (b *batch[S, C, E]) learn(ctx context.Context, search bool) error {
	if search { // first, so that the state covers whatever is found
		if err := b.search(ctx); err != nil {
			return err
		}
	}
	if !b.loaded {
		return b.load(ctx)
	}
	b.loaded = false
	if err := b.kind.replay(ctx, b.key, &b.folded, toTheEnd, b.note); err != nil {
		return err
	}
	b.loaded, b.fresh = true, true
	return nil
}

func (b *batch[S, C, E]) search(ctx context.Context) error {
	var ids []string
	for _, c := range b.calls {
		if !c.Message.read {
			ids = append(ids, c.Message.ID)
		}
	}
	if b.searched = true; len(ids) == 0 {
		return nil
	}
	b.fresh = false
	slices.Sort(ids)
	found, err := b.kind.store.Find(ctx, b.kind.stream(b.key), slices.Compact(ids))
	for _, r := range found {
		b.note(r)
	}
	return err
}

func (b *batch[S, C, E]) note(r eventstore.Record) {
	if slices.ContainsFunc(b.calls, func(c call[S, C, E]) bool { return c.Message.ID == r.RequestID }) {
		if b.stored == nil {
			b.stored = map[string]eventstore.Record{}
		}
		b.stored[r.RequestID] = r
	}
}

func (b *batch[S, C, E]) load(ctx context.Context) (err error) {
	if !b.loaded {
		b.folded, b.snapshotted, err = b.kind.restore(ctx, b.key, toTheEnd)
		b.loaded, b.fresh = err == nil, err == nil
	}
	return err
}

// rollBack undoes a draft. A state that Evolve may have changed in place is loaded again.
func (a *instance[S, C, E]) rollBack(base folded[S]) {
	a.loaded = a.kind.plain || a.version == base.version && !a.evolving
	a.folded, a.evolving = base, false
}

func (a *instance[S, C, E]) result(events []E) Result[S, E] {
	return Result[S, E]{Version: a.version, Events: events, State: a.kind.view(a.state)}
}
