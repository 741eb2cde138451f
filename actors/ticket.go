package actors

import (
	"context"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"github.com/lull-go/lull/internal/admission"
)

// ticket is what travels with a message that is more than a plain Tell: a trace, a waiting caller
// or an acknowledgement. It is also that message's frame.
type ticket[M, R any] struct {
	context.Context
	self   *self
	parent frame
	caller answerer[R]
	parcel Parcel[M]
	state  atomic.Int32
}

// A ticket goes between queued and begun, once for each attempt, until it ends. A worker, the
// caller and a force may race to end it; only the winner tells the caller or the parcel.
const (
	queued int32 = iota
	begun
	finished
	abandoned
)

// answerer is whoever waits for a reply. It is answered at most once, and must not block.
type answerer[R any] interface{ answer(R, error) }

func (k *Kind[M, R]) newTicket(from sender) *ticket[M, R] {
	t := &ticket[M, R]{Context: k.ctx}
	if from.span != nil {
		t.Context = trace.ContextWithSpan(k.ctx, from.span)
	}
	return t
}

func (t *ticket[M, R]) actor() *self { return t.self }
func (t *ticket[M, R]) asker() frame { return t.parent }

func (t *ticket[M, R]) origin() (Origin, bool) {
	if t.parcel == nil {
		return Origin{}, false
	}
	return t.parcel.Origin(), true
}

func (t *ticket[M, R]) Value(key any) any {
	if t.self.kind.findsFrame(key) {
		return t
	}
	return t.Context.Value(key)
}

// begin starts an attempt, unless the ticket has ended.
func (t *ticket[M, R]) begin() bool { return t.state.CompareAndSwap(queued, begun) }

// requeue ends an attempt that did not end the message.
func (t *ticket[M, R]) requeue() {
	if t != nil && t.state.CompareAndSwap(begun, queued) && t.parcel != nil {
		t.parcel.Close(Deferred)
	}
}

// finish ends a message that has been dealt with.
func (t *ticket[M, R]) finish(reply R, err error) {
	switch {
	case t == nil || !t.state.CompareAndSwap(begun, finished):
	case t.caller != nil:
		t.caller.answer(reply, relay(err, t.parent != nil))
	case t.parcel != nil:
		t.parcel.Close(Acknowledged)
	}
}

// withdraw ends a message that has not been dealt with, and tells nobody. It returns what a caller
// should hear, or nil if the message had ended already.
func (t *ticket[M, R]) withdraw() error {
	for {
		state := t.state.Load()
		switch {
		case state >= finished:
			return nil
		case !t.state.CompareAndSwap(state, abandoned):
		case state == begun:
			return ErrMaybeHandled
		default:
			return ErrNotHandled
		}
	}
}

// handBack ends a message that has not been dealt with, and tells its caller or its source.
func (t *ticket[M, R]) handBack(cause error) {
	if t == nil {
		return
	}
	switch fate := t.withdraw(); {
	case fate == nil:
	case t.caller != nil:
		var none R
		t.caller.answer(none, fmt.Errorf("%w: %w", fate, cause))
	case t.parcel != nil:
		t.parcel.Close(HandedBack)
	}
}

// count adds a message that is leaving its mailbox to ends. Handled matters for one with no ticket.
func (t *ticket[M, R]) count(ends *admission.Ends, handled bool) {
	switch {
	case t == nil && handled, t != nil && t.state.Load() == finished:
		ends.Finished++
	case t != nil && (t.caller != nil || t.parcel != nil && t.parcel.Durable()):
		ends.HandedBack++
	default:
		ends.Lost++
	}
}
