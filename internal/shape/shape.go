// Package shape answers questions about users' types, so that lull can copy and store their values
// safely without being told how.
package shape

import (
	"fmt"
	"hash/fnv"
	"reflect"
	"time"

	"github.com/huandu/go-clone"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/runtime/protoimpl"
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

// Name returns the name of t, or of what it points to.
func Name(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Name()
}

// Copy returns a deep copy, unexported fields included.
func Copy[T any](value T) T {
	copied, _ := reflect.TypeAssert[T](cloner.CloneSlowly(reflect.ValueOf(&value).Elem())) // the one that survives cycles
	return copied
}

// cloner leaves alone what the whole process shares.
var cloner = func() *clone.Allocator {
	a := clone.NewAllocator(nil, nil)
	a.MarkAsOpaquePointer(reflect.TypeFor[*protoimpl.MessageInfo]())
	a.MarkAsOpaquePointer(reflect.TypeFor[*time.Location]())
	return a
}()

// Equal reports whether two values are alike in every detail, but for a Protobuf message's bookkeeping.
func Equal[T any](a, b T) bool {
	if message, ok := any(a).(proto.Message); ok {
		other, _ := any(b).(proto.Message)
		return proto.Equal(message, other)
	}
	return reflect.DeepEqual(a, b)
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
