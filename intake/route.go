package intake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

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
	wrap func() (*delivery, parcelSender)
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
	return Route{wrap: func() (*delivery, parcelSender) {
		p := &parcel[M]{route: r}
		return &p.delivery, p
	}}
}

// JSON is a decoder for [To] that reads a record's value as JSON.
func JSON[M any](r *Record) (message M, err error) {
	err = json.Unmarshal(r.Value, &message)
	return message, err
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
	if !p.term.begin(&p.delivery) {
		return message, actors.ErrWithdrawn
	}
	if len(p.Key) > actors.MaxKeyLength {
		return message, policy.Malformed(fmt.Errorf("%s: %w", p.Source(), actors.CheckKey(p.Key)))
	}
	if message, err = p.route.decode(&p.Record); err == nil {
		return message, nil
	}
	for _, mark := range []error{policy.ErrUnknownType, policy.ErrUnavailable, actors.ErrRejected} {
		if errors.Is(err, mark) {
			return message, fmt.Errorf("decode %s: %w", p.Source(), err)
		}
	}
	return message, policy.Malformed(fmt.Errorf("decode %s: %w", p.Source(), withoutPayload(err)))
}

// withoutPayload replaces the errors of package json, which quote what they could not read.
func withoutPayload(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("it is not JSON: see byte %d", syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the JSON value ending at byte %d does not fit the type %v", mismatch.Offset, mismatch.Type)
	}
	return err
}
