package aggregate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/shape"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor/policy"
)

// catalog knows an aggregate's events by type and by stored name.
type catalog[E any] struct {
	codec    Codec
	json     bool
	types    map[reflect.Type]eventType
	decoders map[string]func(Codec, []byte) (E, error)
}

type eventType struct {
	name  string
	exact bool // whether the codec is sure to bring back any value whose text is valid
}

type jsonCodec struct{}

func (jsonCodec) Marshal(value any) ([]byte, error)     { return json.Marshal(value) }
func (jsonCodec) Unmarshal(data []byte, into any) error { return json.Unmarshal(data, into) }

func newCatalog[E any](check *settings.Check, events []E, upcasts []Upcaster[E], codec Codec) *catalog[E] {
	c := &catalog[E]{codec: codec, types: map[reflect.Type]eventType{}, decoders: map[string]func(Codec, []byte) (E, error){}}
	if c.json = codec == nil; c.json {
		c.codec = jsonCodec{}
	}
	learn := func(field string, u Upcaster[E]) {
		check.Require(u.name != "", "%s has no name: use a named type, or give it an EventName method", field)
		check.Require(c.decoders[u.name] == nil, "%s has the name %q, which is taken", field, u.name)
		c.decoders[u.name] = u.decode
	}
	check.Require(len(events) > 0, "Events is empty: list a value of each type of event")
	for i, event := range events {
		field, t := fmt.Sprintf("Events[%d]", i), reflect.TypeOf(event)
		if t == nil || t.Kind() == reflect.Pointer && reflect.ValueOf(event).IsNil() {
			check.Require(false, "%s is nil", field)
			continue
		}
		if c.json {
			check.Add(field+": ", shape.CheckJSON(t))
		}
		name := shape.Name(t)
		if named, ok := any(event).(interface{ EventName() string }); ok {
			name = named.EventName()
		}
		c.types[t] = eventType{name, c.json && shape.ExactInJSON(t)}
		learn(field, Upcaster[E]{name, func(codec Codec, data []byte) (E, error) { return unmarshal[E](codec, data, t) }})
	}
	for i, u := range upcasts {
		learn(fmt.Sprintf("Upcasts[%d]", i), u)
	}
	return c
}

// unmarshal decodes a t, which is a T or implements it.
func unmarshal[T any](codec Codec, data []byte, t reflect.Type) (T, error) {
	into := reflect.New(t)
	value := into.Elem()
	if t.Kind() == reflect.Pointer { // codecs such as Protobuf want the pointer itself
		into = reflect.New(t.Elem())
		value.Set(into)
	}
	err := codec.Unmarshal(data, into.Interface())
	decoded, _ := reflect.TypeAssert[T](value) // fails only for a nil interface
	return decoded, err
}

// replacedByte is what JSON writes for a byte that is not UTF-8.
var replacedByte = []byte(`\ufffd`)

// encode reports whether the event is exact: all its memory is its own, and a load will see just
// what it holds. Any other event must be used only as reread returns it.
func (c *catalog[E]) encode(event E) (stored eventstore.Event, exact bool, err error) {
	value := any(event)
	t, known := c.types[reflect.TypeOf(value)]
	if !known {
		return stored, false, fmt.Errorf("an event of type %T was decided, but is not in Behavior.Events", value)
	}
	data, err := c.codec.Marshal(value)
	if err != nil {
		return stored, false, policy.Malformed(fmt.Errorf("encode event %s: %w", t.name, err))
	}
	if stored.Name = t.name; c.json {
		stored.JSON = data
	} else {
		stored.Bytes = data
	}
	return stored, t.exact && !bytes.Contains(data, replacedByte), nil
}

// reread returns an event as a load will see it. It refuses one that JSON has damaged.
func (c *catalog[E]) reread(event E, stored eventstore.Event) (E, error) {
	back, err := c.decode(stored)
	if err != nil || !c.json {
		return back, err
	}
	before, err := shape.Hash(&event)
	if after, _ := shape.Hash(&back); err == nil && after != before {
		err = errors.New("JSON would change it: look for text that is not UTF-8, an interface field, or two fields with one name")
	}
	if err != nil {
		err = policy.Malformed(fmt.Errorf("encode event %s: %w", stored.Name, err))
	}
	return back, err
}

func (c *catalog[E]) decode(stored eventstore.Event) (event E, err error) {
	decode := c.decoders[stored.Name]
	if decode == nil {
		return event, fmt.Errorf("%w: event %q is in neither Behavior.Events nor Upcasts", policy.ErrUnknownType, stored.Name)
	}
	if event, err = decode(c.codec, stored.Data()); err != nil {
		return event, fmt.Errorf("decode event %s: %w", stored.Name, err)
	}
	return event, nil
}

func (c *catalog[E]) decodeAll(stored []eventstore.Event) (events []E, err error) {
	for _, s := range stored {
		event, err := c.decode(s)
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}
