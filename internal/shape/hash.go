package shape

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/lull-go/lull/internal/guard"
)

// maxDepth bounds the nesting of a hashed value, and so ends a cycle.
const maxDepth = 1000

// Hash returns a hash of a value's content. It is stored, so it must be the same in every release.
//
// Content is what JSON would hold, and also unexported fields, the exact bytes of strings and the
// names of the types in interfaces. What is zero or empty counts for nothing, and fields count in
// any order, so a type can gain a field and its old values keep their hashes.
func Hash[T any](value *T) (uint64, error) {
	var h hasher
	sum := h.of(reflect.ValueOf(value).Elem(), 0)
	return sum, h.err
}

// hasher keeps the first error.
type hasher struct{ err error }

func (h *hasher) of(v reflect.Value, depth int) (sum uint64) {
	if depth++; depth > maxDepth {
		h.err = fmt.Errorf("it is nested over %d deep, or holds a cycle", maxDepth)
	}
	if h.err != nil {
		return 0
	}
	about := describe(v.Type())
	switch kind := v.Kind(); {
	case about.marshals:
		sum, h.err = hashJSON(v)
		return sum ^ about.zero
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case kind == reflect.Struct:
		for _, f := range about.fields {
			if part := h.of(v.Field(f.index), depth); part != 0 {
				sum += pair(f.name, part)
			}
		}
	case v.IsZero():
	case v.CanFloat():
		return math.Float64bits(v.Float())
	case kind == reflect.Bool:
		return 1
	case kind == reflect.String:
		return xxhash.Sum64String(v.String())
	case kind == reflect.Pointer:
		return pair(1, h.of(v.Elem(), depth))
	case kind == reflect.Interface:
		return pair(xxhash.Sum64String(Name(v.Elem().Type())), h.of(v.Elem(), depth))
	case kind == reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			sum += pair(h.of(entry.Key(), depth), h.of(entry.Value(), depth))
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 && v.Len() > 0:
		return xxhash.Sum64(v.Bytes())
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			sum = pair(sum, h.of(v.Index(i), depth))
		}
	default:
		h.err = fmt.Errorf("it holds a %v, which is not data", v.Type())
	}
	return sum
}

func pair(a, b uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], a)
	binary.LittleEndian.PutUint64(both[8:], b)
	return xxhash.Sum64(both[:])
}

func hashJSON(v reflect.Value) (_ uint64, err error) {
	defer guard.Recover(&err)
	if !v.CanInterface() {
		return 0, fmt.Errorf("it holds a %v in an unexported field: export that", v.Type())
	}
	pointer := reflect.New(v.Type()) // its method may need one
	pointer.Elem().Set(v)
	data, err := json.Marshal(pointer.Interface())
	return xxhash.Sum64(data), err
}

// description is what walking a value needs to know of its type.
type description struct {
	marshals bool
	zero     uint64 // if so, the hash of its zero value's JSON
	fields   []field
}

type field struct {
	index int
	name  uint64
}

var descriptions sync.Map // from reflect.Type to *description

func describe(t reflect.Type) *description {
	if known, ok := descriptions.Load(t); ok {
		return known.(*description)
	}
	d := &description{marshals: marshals(t)}
	if d.marshals {
		d.zero, _ = hashJSON(reflect.Zero(t)) // a type may refuse to encode its zero value
	}
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			// A method that an embedded field lends writes that field alone.
			if d.marshals && f.Anonymous && f.IsExported() && marshals(f.Type) && describe(f.Type).zero == d.zero {
				d.marshals = false
			}
			if !leftOut(t, f) {
				d.fields = append(d.fields, field{f.Index[0], xxhash.Sum64String(jsonName(f))})
			}
		}
	}
	descriptions.Store(t, d)
	return d
}
