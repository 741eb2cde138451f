package intake

import (
	"cmp"
	"context"
	"errors"

	"github.com/lull-go/lull/actors"
)

// Shortcut is a second way to a route's target, by which some records get there before their
// copies come from the source. Package localfirst has one; a service has no need to. Only
// AwaitCopy and TermOver may block.
type Shortcut interface {
	// Arrived is told of each record as it is handed over. For a copy that it is waiting for it
	// returns a leased context, and otherwise nil. A stop hands back every record that gets nil.
	Arrived(*Record) context.Context
	// Taken reports whether a record has been dealt with by the shortcut. If so it is
	// acknowledged, unhandled, whatever else happens.
	Taken(*Record) bool
	// Ended is told the final fate of each record that has arrived.
	Ended(*Record, actors.Fate)
	// AwaitCopy returns true once a copy has yet to arrive, or false when ctx ends. A stop fetches
	// only then.
	AwaitCopy(ctx context.Context) bool
	// TermOver says that keys may be going to another process. It returns when the handlers that
	// the shortcut is running have ended, or ctx has.
	TermOver(ctx context.Context)
}

var errTaken = actors.Reject(errors.New("the record has been handled by a shortcut"))

// Beside returns a route whose intake works with a shortcut.
func (r Route) Beside(s Shortcut) Route {
	r.shortcut, r.intake = s, new(string)
	return r
}

// Escort follows a record along a [Shortcut]. Its methods must not block.
type Escort interface {
	// Begin reports whether an attempt may start. If not, the record is handed back.
	Begin() bool
	// Close is as in [actors.Parcel].
	Close(actors.Fate)
}

// Deliver queues a record whose copy is in a durable source. It never waits. After an error the
// escort is not closed.
func (r Route) Deliver(ctx context.Context, record Record, escort Escort) error {
	return r.direct(ctx, record.Key, *cmp.Or(r.intake, new(string)), record, escort)
}

func (r *route[M]) deliver(ctx context.Context, key, intake string, record Record, escort Escort) error {
	return r.target.Deliver(ctx, key, &escorted[M]{escort, record, intake, r})
}

type escorted[M any] struct {
	Escort
	record Record
	intake string
	route  *route[M]
}

func (e *escorted[M]) Open() (message M, err error) {
	if !e.Begin() {
		return message, actors.ErrWithdrawn
	}
	return e.route.open(&e.record)
}

func (e *escorted[M]) Origin() actors.Origin { return e.record.origin(e.intake) }
func (*escorted[M]) Durable() bool           { return true }
