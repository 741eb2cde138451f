package actors

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Parcel is a record from a source, travelling with its acknowledgement. Package intake makes
// them; a service has no need to. Its methods must not block.
type Parcel[M any] interface {
	// Open begins an attempt and decodes the message. [ErrWithdrawn] hands the parcel back, a
	// rejection acknowledges it, and any other error is a failure of the attempt.
	Open() (M, error)
	// Close ends an attempt, or the parcel. After a force it may overlap Open or the handler.
	Close(Fate)
	// Origin describes the record.
	Origin() Origin
	// Durable reports whether the source still has a record that is handed back.
	Durable() bool
}

// ErrWithdrawn is how a [Parcel] declines to start.
var ErrWithdrawn = errors.New("the source has withdrawn the record")

// Fate is how an attempt at a [Parcel] ended. Exactly one Close has a final fate.
type Fate uint8

// The fates.
const (
	Deferred     Fate = iota // it is still in its mailbox, and will be opened again
	Acknowledged             // final: handled, rejected, skipped or dead-lettered
	HandedBack               // final: not dealt with, so it must not be acknowledged
)

// Origin describes a record.
type Origin struct {
	// ID is the same on every delivery of the record.
	ID string
	// Source says where the record is, such as "kafka orders/3@42".
	Source string
	// Intake names the intake that delivered the record.
	Intake string
	// Sent is when the source took the record.
	Sent time.Time
	// Key is the record's own key, which may be empty or too long to be an actor's.
	Key     string
	Headers []Header
	Payload []byte
}

// Header is one of a record's headers.
type Header struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// Deliver queues a parcel. It never waits: the source bounds what it has out. After an error the
// parcel is still the caller's, and is not closed. Under [Kind.Resend] it does wait, for one attempt.
func (k *Kind[M, R]) Deliver(ctx context.Context, key string, parcel Parcel[M]) error {
	if ctx.Value(resending{}) != nil {
		return k.askParcel(ctx, key, parcel)
	}
	from := k.senderOf(ctx)
	t := k.newTicket(from)
	t.parcel = parcel
	return k.send(ctx, key, envelope[M, R]{ticket: t}, from, false)
}

// Header returns the value of the last header with that name, or "".
func (o Origin) Header(name string) string {
	for _, h := range slices.Backward(o.Headers) {
		if h.Name == name {
			return string(h.Value)
		}
	}
	return ""
}
