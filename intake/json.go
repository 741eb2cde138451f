package intake

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/lull-go/lull/internal/shape"
	"github.com/lull-go/lull/supervisor/policy"
)

// JSON is a decoder for [To] that reads a record's value as JSON. JSON cannot fill an interface
// with methods, be it M or a field of M. Such a record fails with [policy.ErrUnknownType], and so
// waits for a release that uses [JSONByType].
func JSON[M any](r *Record) (message M, err error) {
	err = unmarshal(r, &message)
	return message, err
}

// JSONByType returns a decoder for [To] that reads a JSON object as the Go type that its "type"
// field names. Only the dynamic types of the map's values matter: each record gets a fresh value.
//
// A record with no type is malformed. One whose type is not listed fails with
// [policy.ErrUnknownType], and so waits for a release that lists it. If the map is empty or holds
// nil, the decoder is nil, which start-up refuses.
func JSONByType[M any](types map[string]M) func(*Record) (M, error) {
	listed := make(map[string]reflect.Type, len(types))
	for name, sample := range types {
		if listed[name] = reflect.TypeOf(sample); listed[name] == nil {
			return nil
		}
	}
	if len(listed) == 0 {
		return nil
	}
	unknown := fmt.Errorf(`%w: the "type" is none of %q`, policy.ErrUnknownType, slices.Sorted(maps.Keys(listed)))
	return func(r *Record) (none M, _ error) {
		head, err := JSON[typed](r)
		switch {
		case err != nil:
			return none, err
		case head.Type == "":
			return none, errors.New(`the JSON has no "type"`)
		case listed[head.Type] == nil:
			return none, unknown
		}
		message := reflect.New(listed[head.Type])
		if err := unmarshal(r, message.Interface()); err != nil {
			return none, err
		}
		return message.Elem().Interface().(M), nil
	}
}

type typed struct{ Type string }

func unmarshal(r *Record, into any) error {
	err := json.Unmarshal(r.Value, into)
	if err == nil || deliberate(err) {
		return err
	}
	if shape.MetInterface(err) { // the record may be sound
		return fmt.Errorf("%w: JSON cannot fill an interface in a %v: pick the Go type with intake.JSONByType", policy.ErrUnknownType, reflect.TypeOf(into).Elem())
	}
	// A field's own decoder may quote anything.
	return withoutPayload(&discreetError{fmt.Sprintf("a JSON value was refused by its field, with a %T", err), err})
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
