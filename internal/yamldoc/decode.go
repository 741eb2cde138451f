package yamldoc

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
)

// Decode fills a struct, in the order of its fields, and returns the first mistake.
func Decode[T any](d *Doc, into *T) error {
	return d.decode(d.root, reflect.ValueOf(into).Elem(), place{line: d.root.Line})
}

func (d *Doc) decode(n *yaml.Node, v reflect.Value, at place) error {
	if d.values++; d.values > maxValues || at.depth > maxDepth {
		return onLine(at.line, fmt.Sprintf("the file has more than %d values or %d levels", maxValues, maxDepth))
	}
	n, d.places[at.goPath] = target(n), at
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem(), at)
	case reflect.Struct:
		return d.fields(n, v, at)
	case reflect.Slice:
		if item := v.Type().Elem(); item.Kind() == reflect.Struct && item.Field(0).Name == "Name" {
			return d.named(n, v, at)
		}
		return d.list(n, v, at)
	default:
		if n.Kind != yaml.ScalarNode || isNull(n) {
			return at.errorf("expected a single value, found %s", describe(n))
		}
		if err := d.scalar(n.Value, v); err != nil {
			return at.errorf("%v", err)
		}
		return nil
	}
}

type entry struct{ key, value *yaml.Node }

func entries(n *yaml.Node, at place) (all []entry, _ error) {
	if n.Kind != yaml.MappingNode && !isNull(n) {
		return nil, at.errorf(`expected lines of "name: value", found %s`, describe(n))
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := target(pair[0])
		if seen[key.Value] {
			return nil, at.below("", key.Value, key.Line).errorf("it is given twice")
		}
		seen[key.Value], all = true, append(all, entry{key, pair[1]})
	}
	return all, nil
}

func (d *Doc) fields(n *yaml.Node, v reflect.Value, at place) error {
	given, err := entries(n, at)
	if err != nil {
		return err
	}
	fields := slices.DeleteFunc(reflect.VisibleFields(v.Type()), func(f reflect.StructField) bool {
		return f.Anonymous || !f.IsExported() || f.Name == "Name"
	})
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = snake(f.Name)
	}
	found := make([]entry, len(fields))
	for _, e := range given {
		i := slices.Index(names, e.key.Value)
		if i < 0 {
			at.line = e.key.Line
			return at.errorf("unknown field %q: expected one of %s", e.key.Value, List(names))
		}
		found[i] = e
	}
	for i, e := range found {
		f := fields[i]
		if e.key == nil {
			if slices.Contains(d.Required, f.Name) {
				return at.errorf("the field %q is missing", names[i])
			}
			continue
		}
		field, below := v.FieldByIndex(f.Index), at.below("."+f.Name, names[i], min(e.key.Line, e.value.Line))
		if err := d.decode(e.value, field, below); err != nil {
			return err
		}
		if (field.CanInt() || field.CanFloat()) && field.IsZero() && !slices.Contains(d.MayBeZero, f.Name) {
			return below.errorf("expected more than 0: leave the field out for its default")
		}
	}
	return nil
}

func (d *Doc) named(n *yaml.Node, v reflect.Value, at place) error {
	given, err := entries(n, at)
	if err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), len(given), len(given)))
	for i, e := range given {
		if e.key.Line == 0 {
			return fmt.Errorf("%s: the file has none named %q", at.path, e.key.Value)
		}
		v.Index(i).Field(0).SetString(e.key.Value)
		if err := d.decode(e.value, v.Index(i), at.below(fmt.Sprintf("[%d]", i), e.key.Value, e.key.Line)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Doc) list(n *yaml.Node, v reflect.Value, at place) error {
	if n.Kind != yaml.SequenceNode && !isNull(n) {
		return at.errorf("expected a list, found %s", describe(n))
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		if err := d.decode(item, v.Index(i), at.below(fmt.Sprintf("[%d]", i), strconv.Itoa(i), item.Line)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Doc) scalar(text string, v reflect.Value) error {
	if parse := d.scalars[v.Type()]; parse != nil {
		value, err := parse(text)
		v.Set(value)
		return err
	}
	var expected string
	var err error
	switch into := v.Addr().Interface().(type) {
	case *time.Duration:
		expected = "a time with its unit, such as 250ms or 40s"
		*into, err = time.ParseDuration(text)
	case *int:
		expected = "a whole number"
		*into, err = strconv.Atoi(text)
	case *float64:
		expected = "a number"
		if *into, err = strconv.ParseFloat(text, 64); math.IsNaN(*into) || math.IsInf(*into, 0) {
			err = errors.ErrUnsupported
		}
	case *bool:
		expected = "true or false"
		*into, err = strconv.ParseBool(text)
	default:
		v.SetString(text)
	}
	if err != nil {
		return fmt.Errorf("expected %s, found %q", expected, text)
	}
	return nil
}

func describe(n *yaml.Node) string {
	switch {
	case isNull(n):
		return "nothing"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	}
	return fmt.Sprintf("%.40q", n.Value)
}
