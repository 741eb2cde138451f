// Package actors gives every key an actor of its own. One key's messages are handled one at a
// time, in the order sent; different keys run in parallel.
//
// A handler ends in one of four ways. Success and a rejection (see [Reject]) are final. An error
// goes to the caller of an Ask; any other message is retried in place, ahead of its key's later
// ones, as the kind's policy says. A panic does the same and also replaces that key's actor.
package actors

import "context"

// Actor handles one key's messages of type M and replies with an R. It needs no locks. It may also
// be an [Activator], a [Passivator] or a [Batcher].
//
// The context carries the sender's trace, but not its other values or its cancellation. Only a
// force or [Config.HandlerTimeout] cancels it. Pass it to the sends that the handler makes: it is
// what lets a chain of work finish during a stop.
type Actor[M, R any] interface {
	Receive(ctx context.Context, message M) (R, error)
}

// Func is an [Actor] that is one function.
type Func[M, R any] func(ctx context.Context, message M) (R, error)

// Receive calls f.
func (f Func[M, R]) Receive(ctx context.Context, message M) (R, error) { return f(ctx, message) }

// Activator is an actor that loads its state before its first message. An error counts as a
// failure of that message.
type Activator interface {
	Activate(ctx context.Context) error
}

// Passivator is an actor that saves its state before it is dropped: when it has been idle, when
// its kind has too many keys, and at a graceful stop. After an error it stays resident; at a stop
// the error counts as a loss. Admission has closed by then, so it can use resources but not send.
// An actor that panicked, or is cut off by force, is dropped without this call.
type Passivator interface {
	Passivate(ctx context.Context) error
}

// Batcher is an actor that takes all its waiting messages at once, up to 256, in place of Receive.
type Batcher[M, R any] interface {
	// ReceiveBatch sets the results of the first calls, at least one, and returns how many. The
	// rest are offered again. Once a call that is not Asked has failed, the later ones that are not
	// Asked are offered again too, so they must not take effect. A panic fails every Asked call,
	// and the others are offered again, the first alone. The slice is reused.
	ReceiveBatch(ctx context.Context, calls []Call[M, R]) (handled int)
}

// Call is one message of a batch, and its result.
type Call[M, R any] struct {
	// Context is what Receive would have been given.
	Context context.Context
	Message M
	// Asked is set if a caller waits for the reply.
	Asked bool

	Reply R
	Err   error
}
