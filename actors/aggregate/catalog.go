package aggregate

import (
	"encoding/json"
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
	plain bool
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
		if check.Require(t != nil, "%s is nil", field); t == nil {
			continue
		}
		if c.json {
			check.Add(field+": ", shape.CheckJSON(t))
		}
		name := typeName(t)
		if named, ok := any(event).(interface{ EventName() string }); ok {
			name = named.EventName()
		}
		c.types[t] = eventType{name, shape.Plain(t)}
		learn(field, Upcaster[E]{name, func(codec Codec, data []byte) (E, error) {
			into := reflect.New(t).Elem()
			if t.Kind() == reflect.Pointer { // codecs such as Protobuf want the pointer itself
				into.Set(reflect.New(t.Elem()))
				return into.Interface().(E), codec.Unmarshal(data, into.Interface())
			}
			err := codec.Unmarshal(data, into.Addr().Interface())
			return into.Interface().(E), err
		}})
	}
	for i, u := range upcasts {
		learn(fmt.Sprintf("Upcasts[%d]", i), u)
	}
	return c
}

func typeName(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Name()
}

// encode also returns the event in a form that shares no memory with the one given, which may
// hold part of a caller's command and goes back to that caller.
func (c *catalog[E]) encode(event E) (stored eventstore.Event, own E, err error) {
	t, known := c.types[reflect.TypeOf(event)]
	if !known {
		return stored, own, fmt.Errorf("an event of type %T was decided, but is not in Behavior.Events", event)
	}
	data, err := c.codec.Marshal(event)
	if err != nil {
		return stored, own, fmt.Errorf("encode event %s: %w", t.name, err)
	}
	if stored.Name = t.name; c.json {
		stored.JSON = data
	} else {
		stored.Bytes = data
	}
	if t.plain {
		return stored, event, nil
	}
	own, err = c.decode(stored) // which is also exactly what a later load will see
	return stored, own, err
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
