package shape

import (
	"encoding"
	"encoding/json"
	"errors"
	"reflect"
)

// ErrInterface refuses JSON that stands for a value in an interface.
var ErrInterface = errors.New("it has a value in an interface, and JSON does not say of which Go type")

// MetInterface reports whether err is from decoding JSON into an interface with methods. No data
// would do: the fault is the Go type's.
func MetInterface(err error) bool {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	return ok && mismatch.Type != nil && mismatch.Type.Kind() == reflect.Interface
}

// FromJSON returns the T that data was made from, or an error if JSON cannot bring that back whole.
func FromJSON[T any](data []byte) (value T, _ error) {
	if err := CheckJSON(reflect.TypeFor[T]()); err != nil {
		return value, err
	}
	err := json.Unmarshal(data, &value)
	if MetInterface(err) || guessed(reflect.ValueOf(&value).Elem()) {
		err = ErrInterface
	}
	return value, err
}

// guessed reports whether decoding has filled an empty interface in v, with a type of JSON's choice.
func guessed(v reflect.Value) bool {
	if implements[json.Unmarshaler](v.Type()) || implements[encoding.TextUnmarshaler](v.Type()) {
		return false
	}
	switch v.Kind() {
	case reflect.Interface:
		return !v.IsNil()
	case reflect.Pointer:
		return !v.IsNil() && guessed(v.Elem())
	case reflect.Map, reflect.Slice, reflect.Array:
		for _, element := range v.Seq2() {
			if guessed(element) {
				return true
			}
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if guessed(field) {
				return true
			}
		}
	default:
	}
	return false
}
