// Package shape answers questions about users' types, so that lull can copy and store their values
// safely without being told how.
package shape

import (
	"encoding"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"reflect"
	"time"

	"github.com/huandu/go-clone"
)

// Plain reports whether assigning a t shares no memory that can change.
func Plain(t reflect.Type) bool {
	plain := true
	walk(t, map[reflect.Type]bool{}, func(t reflect.Type) bool {
		switch t.Kind() {
		case reflect.Pointer, reflect.Map, reflect.Slice, reflect.Interface, reflect.UnsafePointer:
			plain = false
		default:
		}
		return t != reflect.TypeFor[time.Time]()
	})
	return plain
}

// Copy returns a deep copy, unexported fields included.
func Copy[T any](value T) T {
	copied, _ := clone.Slowly(value).(T) // Slowly is the one that survives cycles
	return copied
}

// CheckJSON returns an error if JSON would silently leave out part of a t.
func CheckJSON(t reflect.Type) (err error) {
	walk(t, map[reflect.Type]bool{}, func(t reflect.Type) bool {
		if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
			return false
		}
		if t.Kind() == reflect.Struct {
			for f := range t.Fields() {
				embedded := f.Anonymous && f.Type.Kind() == reflect.Struct
				if !f.IsExported() && !embedded && f.Name != "_" && f.Tag.Get("json") != "-" && err == nil {
					err = fmt.Errorf("JSON leaves out the unexported field %s of %v: export it", f.Name, t)
				}
			}
		}
		return true
	})
	return err
}

// Digest returns a hash that changes when t's structure does.
func Digest(t reflect.Type) uint64 {
	h := fnv.New64a()
	walk(t, map[reflect.Type]bool{}, func(t reflect.Type) bool {
		fmt.Fprintln(h, t.Kind())
		if t.Kind() == reflect.Struct {
			for f := range t.Fields() {
				fmt.Fprintln(h, f.Name, f.Type, f.Tag)
			}
		}
		return t != reflect.TypeFor[time.Time]()
	})
	return h.Sum64()
}

// walk visits t and, while visit says so, the types that it is made of, each once.
func walk(t reflect.Type, seen map[reflect.Type]bool, visit func(reflect.Type) bool) {
	if seen[t] {
		return
	}
	if seen[t] = true; !visit(t) {
		return
	}
	switch t.Kind() {
	case reflect.Map:
		walk(t.Key(), seen, visit)
		fallthrough
	case reflect.Pointer, reflect.Slice, reflect.Array:
		walk(t.Elem(), seen, visit)
	case reflect.Struct:
		for f := range t.Fields() {
			walk(f.Type, seen, visit)
		}
	default:
	}
}
