package shape

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// marshals reports whether t writes its own JSON.
func marshals(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t)
}

// leftOut reports whether a field of t is no part of its content. A Protobuf message keeps only
// bookkeeping in its unexported fields.
func leftOut(t reflect.Type, f reflect.StructField) bool {
	return f.Name == "_" || f.Tag.Get("json") == "-" || !f.IsExported() && implements[interface{ ProtoMessage() }](t)
}

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return cmp.Or(name, f.Name)
}

// CheckJSON returns an error if JSON would silently leave out part of a t.
func CheckJSON(t reflect.Type) error { return checkJSON(t, map[reflect.Type]bool{}) }

func checkJSON(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || marshals(t) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Map, reflect.Pointer, reflect.Slice, reflect.Array:
		return checkJSON(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if leftOut(t, f) {
				continue
			}
			if embedded := f.Anonymous && f.Type.Kind() == reflect.Struct; !f.IsExported() && !embedded {
				return fmt.Errorf("JSON leaves out the unexported field %s of %v: export it", f.Name, t)
			}
			if err := checkJSON(f.Type, seen); err != nil {
				return err
			}
		}
	default:
	}
	return nil
}

// ExactInJSON reports whether t is [Plain], and JSON is sure to bring back any t whose strings are
// UTF-8 just as it was.
func ExactInJSON(t reflect.Type) bool {
	exact := true
	walk(t, map[reflect.Type]bool{}, func(t reflect.Type) bool {
		switch kind := t.Kind(); {
		case marshals(t) || implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t):
			exact = false
		case kind == reflect.Struct:
			names := map[string]bool{}
			for f := range t.Fields() {
				name := jsonName(f)
				exact = exact && f.IsExported() && !f.Anonymous && !leftOut(t, f) && !names[name] && !strings.Contains(string(f.Tag), "omitzero")
				names[name] = true
			}
		default: // not a float, whose negative zero omitempty drops
			exact = exact && (kind <= reflect.Uint64 || kind == reflect.String || kind == reflect.Array)
		}
		return exact
	})
	return exact
}
