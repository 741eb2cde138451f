package aggregate

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor/policy"
)

// folded is a state and how much of its stream it covers.
type folded[S any] struct {
	state   S
	seq     int64
	version int64
}

// bound is how far to replay: not past that record, and not past that event.
type bound struct{ seq, version int64 }

var toTheEnd = bound{math.MaxInt64, math.MaxInt64}

// records yields a stream's records after seq, a page at a time, so a stream of any length is read
// in flat memory. Pages start small and grow until they hold a few megabytes.
func (k *Kind[S, C, E]) records(ctx context.Context, key string, after int64) iter.Seq2[eventstore.Record, error] {
	const firstPage, largestPage, pageBytes = 64, 4096, 1 << 20
	return func(yield func(eventstore.Record, error) bool) {
		for limit := firstPage; ; {
			page, err := k.store.Load(ctx, k.stream(key), after, limit)
			bytes := 0
			for _, r := range page {
				if after++; r.Seq != after {
					err = k.unreadable(key, fmt.Errorf("record %d is missing", after))
					break
				}
				if !yield(r, nil) {
					return
				}
				bytes += len(r.Body)
			}
			if err != nil {
				yield(eventstore.Record{}, err)
			}
			if err != nil || len(page) < limit {
				return
			}
			if bytes < pageBytes {
				limit = min(4*limit, largestPage)
			}
		}
	}
}

// replay folds the records after f into it. It shows each to seen, if that is not nil.
func (k *Kind[S, C, E]) replay(ctx context.Context, key string, f *folded[S], to bound, seen func(eventstore.Record)) error {
	if f.seq >= to.seq || f.version >= to.version {
		return nil
	}
	for r, err := range k.records(ctx, key, f.seq) {
		if err != nil {
			return err
		}
		commit, events, err := k.open(key, r)
		if err != nil {
			return err
		}
		for _, event := range events[:min(int64(len(events)), to.version-f.version)] {
			f.state = k.behavior.Evolve(f.state, event)
		}
		f.seq, f.version = r.Seq, min(commit.Version, to.version)
		if seen != nil {
			seen(r)
		}
		if f.seq >= to.seq || f.version >= to.version {
			break
		}
	}
	return nil
}

// restore returns a state of its own from the store, and the record at which its snapshot stood.
func (k *Kind[S, C, E]) restore(ctx context.Context, key string, to bound) (f folded[S], snapshot int64, err error) {
	f = k.loadSnapshot(ctx, key, to)
	snapshot = f.seq
	err = k.replay(ctx, key, &f, to, nil)
	return f, snapshot, err
}

func (k *Kind[S, C, E]) open(key string, r eventstore.Record) (eventstore.Commit, []E, error) {
	commit, err := r.Decode()
	if err != nil {
		return commit, nil, k.unreadable(key, err)
	}
	events, err := k.events.decodeAll(commit.Events)
	if err != nil {
		return commit, nil, k.unreadable(key, err)
	}
	return commit, events, nil
}

// unreadable is the error of a history that this program cannot read. No command is at fault, so
// it parks the key for a release that can.
func (k *Kind[S, C, E]) unreadable(key string, err error) error {
	if !errors.Is(err, policy.ErrUnknownType) {
		err = fmt.Errorf("%w: %w", policy.ErrUnknownType, err)
	}
	return fmt.Errorf("read the history of %s %q: %w", k.name, key, err)
}
