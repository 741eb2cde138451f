package shape

import (
	"maps"
	"reflect"
	"slices"
)

// Aliased reports whether value reaches some memory by two ways, so that a change through one shows
// through the other. No encoding keeps that.
func Aliased[T any](value T) bool {
	r := regions{}
	if r.reach(reflect.ValueOf(&value).Elem()) {
		return true
	}
	var end uintptr
	for _, start := range slices.Sorted(maps.Keys(r)) {
		if start < end {
			return true
		}
		end = start + r[start]
	}
	return false
}

// regions holds the size of each piece of memory reached, by its address.
type regions map[uintptr]uintptr

// add notes what v refers to, and reports whether a region began there already.
func (r regions) add(v reflect.Value, size uintptr) (again bool) {
	if v.IsNil() || size == 0 {
		return false
	}
	_, again = r[v.Pointer()]
	r[v.Pointer()] = size
	return again
}

// reach adds all that v refers to, until it comes to an address again.
func (r regions) reach(v reflect.Value) (again bool) {
	switch v.Kind() {
	case reflect.Interface:
		return r.reach(v.Elem())
	case reflect.Pointer:
		return r.add(v, v.Type().Elem().Size()) || r.reach(v.Elem())
	case reflect.Map:
		again = r.add(v, 1)
		for entry := v.MapRange(); !again && entry.Next(); {
			again = r.reach(entry.Value())
		}
	case reflect.Slice:
		again = r.add(v, uintptr(v.Len())*v.Type().Elem().Size())
		fallthrough
	case reflect.Array:
		for i := 0; !again && i < v.Len(); i++ {
			again = r.reach(v.Index(i))
		}
	case reflect.Struct:
		about := describe(v.Type())
		return !about.marshals && slices.ContainsFunc(about.fields, func(f field) bool { return r.reach(v.Field(f.index)) })
	default:
	}
	return again
}
