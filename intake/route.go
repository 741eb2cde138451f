package intake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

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

// JSON is a decoder for [To] that reads a record's value as JSON.
func JSON[M any](r *Record) (message M, err error) {
	if err = json.Unmarshal(r.Value, &message); err != nil && !deliberate(err) {
		// A field's own decoder may quote anything.
		err = withoutPayload(&discreetError{fmt.Sprintf("a JSON value was refused by its field, with a %T", err), err})
	}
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

// withoutPayload rewords the errors of the standard library that quote what they could not read.
func withoutPayload(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return &discreetError{fmt.Sprintf("it is not JSON: see byte %d", syntax.Offset), err}
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return &discreetError{fmt.Sprintf("the JSON value ending at byte %d does not fit the type %v", mismatch.Offset, mismatch.Type), err}
	}
	if number, ok := errors.AsType[*strconv.NumError](err); ok {
		return &discreetError{fmt.Sprintf("%s: %v", number.Func, number.Err), err}
	}
	if date, ok := errors.AsType[*time.ParseError](err); ok {
		return &discreetError{"a time does not fit the layout " + date.Layout, err}
	}
	return err
}

// discreetError keeps an error's text out of logs, while a policy's rules can still match it.
type discreetError struct {
	text  string
	cause error
}

func (e *discreetError) Error() string { return e.text }
func (e *discreetError) Unwrap() error { return e.cause }
