// Package intake feeds records from a source, such as a broker, to actors or aggregates.
//
// An intake bounds what it has fetched, keeps each key's records in order while different keys run
// in parallel, and acknowledges a record only when its handler has ended. Delivery is at least
// once, and a clean stop repeats nothing. The subpackages hold a source for each broker, and
// package intaketest checks a source of your own.
package intake

import (
	"context"
	"errors"
	"time"
)

// Source is where records come from. It may also have a Validate() error method, which start-up
// calls with the other checks of configuration, and an Owns(key string) bool method.
type Source interface {
	// Traits is called once, by [New].
	Traits() Traits
	// Open runs during start-up. No record published after it has returned may be missed.
	Open(ctx context.Context) error
	// Serve calls [Feed.Consume] for each part of the source that this process should read. It
	// returns when ctx has ended and those calls have returned. If it returns sooner it is called
	// again, after a delay.
	Serve(ctx context.Context, feed *Feed) error
}

// Traits is what an intake must know of its source.
type Traits struct {
	// Name is unique in the runtime, and stands in logs and reports. It must hold no secret.
	Name string
	// System names the sort of source, such as "kafka", for telemetry.
	System string
	// Destination and Group name its topics, streams or queue, and its consumer group, for
	// telemetry. Default: Name, and no group.
	Destination, Group string
	// Durable says that the source keeps what it has not delivered. A stop suspends such a source
	// at once. Any other is read until admission closes.
	Durable bool
	// Unsuspended keeps a durable source open until admission closes, because it carries chains of
	// this process's own work. It must hold back everything else once the stop has begun.
	Unsuspended bool
	// Linger is how long acknowledgements may wait for company. They go sooner if a quarter of the
	// demand is waiting, or the term ends. Default none.
	Linger time.Duration
}

// Reader is one part of a source, such as a partition, during one term of ownership. Fetch and
// Settle are each called by one goroutine, and may overlap. After an error either is called again
// with back-off, unless it is [ErrTermOver].
//
// A reader may also have these methods, which must not block:
//
//	Holds(*Record) bool // whether a record may still start; if not, nor may its key's later ones
//	Lag() int64         // how many records the source has that have not been fetched
type Reader interface {
	// Fetch returns the next records in order, waiting a while if there are none. It should stay
	// within room; the intake holds back any excess. When ctx ends it returns soon, with whatever
	// it has taken from the source. The slice may be reused, but not the bytes of the records.
	Fetch(ctx context.Context, room Room) ([]Record, error)
	// Settle tells the source what became of records. Every record fetched is in one batch. After
	// an error, whatever Settle has left in the batch is offered again. It may keep the records,
	// but not the slices.
	Settle(ctx context.Context, batch *Batch) error
}

// ErrTermOver is how a [Reader] says that its part is no longer this process's.
var ErrTermOver = errors.New("the term of ownership is over")

// Room is the demand that is left.
type Room struct{ Records, Bytes int }

// Batch is records that have come to an end, in no particular order.
type Batch struct {
	// Done were handled, rejected or dead-lettered: acknowledge them.
	Done []*Record
	// Back were not dealt with and are not running: the source should deliver them again.
	Back []*Record
	// Interrupted are like Back, but their handlers may still be running.
	Interrupted []*Record
}

func (b *Batch) size() int { return len(b.Done) + len(b.Back) + len(b.Interrupted) }
