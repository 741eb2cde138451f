package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor/policy"
)

// Target is a kind of actor or aggregate that takes messages of type M.
type Target[M any] interface {
	Deliver(ctx context.Context, key string, parcel actors.Parcel[M]) error
}

// Route says where records go and how they are decoded. See [To].
type Route struct {
	// wrap returns a new delivery, and the function that queues it under a key.
	wrap     func() (*delivery, parcelSender)
	direct   func(ctx context.Context, key, intake string, record Record, escort Escort) error
	shortcut Shortcut // or nil
	intake   *string  // beside a shortcut, where New leaves its intake's name
}

type parcelSender interface {
	send(ctx context.Context, key string) error
}

// To routes records to a target. Decode runs on the key's own turn, and must not keep the record.
//
// A record that it fails to decode is malformed: it is dead-lettered with no retries or, if the
// kind has no sink, parks its key. An error that matches [policy.ErrUnknownType] always parks the
// key, because a newer release may know the type. A rejection acknowledges the record unhandled.
func To[M any](target Target[M], decode func(*Record) (M, error)) Route {
	if target == nil || decode == nil {
		return Route{}
	}
	r := &route[M]{target, decode}
	return Route{direct: r.deliver, wrap: func() (*delivery, parcelSender) {
		p := &parcel[M]{route: r}
		return &p.delivery, p
	}}
}

type route[M any] struct {
	target Target[M]
	decode func(*Record) (M, error)
}

// parcel is a delivery that knows its message's type.
type parcel[M any] struct {
	delivery
	route *route[M]
}

func (p *parcel[M]) send(ctx context.Context, key string) error {
	return p.route.target.Deliver(ctx, key, p)
}

func (p *parcel[M]) Open() (message M, err error) {
	if shortcut := p.term.in.route.shortcut; shortcut != nil && shortcut.Taken(&p.Record) {
		return message, errTaken
	}
	if !p.term.begin(&p.delivery) {
		return message, actors.ErrWithdrawn
	}
	return p.decode()
}

func (r *route[M]) open(record *Record) (message M, err error) {
	if len(record.Key) > actors.MaxKeyLength {
		return message, policy.Malformed(fmt.Errorf("%s: %w", record.Source(), actors.CheckKey(record.Key)))
	}
	if message, err = r.decode(record); err == nil {
		return message, nil
	}
	if deliberate(err) {
		return message, fmt.Errorf("decode %s: %w", record.Source(), err)
	}
	return message, policy.Malformed(fmt.Errorf("decode %s: %w", record.Source(), withoutPayload(err)))
}

// deliberate reports whether a decoder has said what its error means.
func deliberate(err error) bool {
	return slices.ContainsFunc([]error{policy.ErrUnknownType, policy.ErrUnavailable, actors.ErrRejected}, func(mark error) bool {
		return errors.Is(err, mark)
	})
}
