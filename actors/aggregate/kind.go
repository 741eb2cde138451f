package aggregate

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/internal/kinds"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/shape"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// Kind is a family of aggregates, one for each key. Its methods are safe for concurrent use.
type Kind[S, C, E any] struct {
	name     string
	root     *supervisor.Root
	store    eventstore.Store
	behavior Behavior[S, C, E]
	events   *catalog[E]
	actors   *actors.Kind[request[C], Result[S, E]]

	plain       bool          // whether assigning an S copies all of it
	schema      func() string // of snapshots
	unfaithful  sync.Once
	unreachable sync.Once
}

// New registers a kind of aggregate with the root. The name is stored with every event, so it must
// never change. Mistakes in the behaviour come back from the root's Start.
func New[S, C, E any](root *supervisor.Root, name string, store eventstore.Store, b Behavior[S, C, E]) *Kind[S, C, E] {
	var check, fields settings.Check
	check.Require(store != nil, "the store is nil")
	check.Require(len(name) <= eventstore.MaxKindLength, "the name has %d bytes and the limit is %d", len(name), eventstore.MaxKindLength)
	fields.Require(b.Decide != nil, "Decide is nil")
	fields.Require(b.Evolve != nil, "Evolve is nil")
	settings.Default(&fields, "SnapshotEvery", &b.SnapshotEvery, 256)
	if b.Snapshots == nil {
		b.Snapshots = store
	}
	state := reflect.TypeFor[S]()
	k := &Kind[S, C, E]{
		name: name, root: root, store: store, behavior: b,
		events: newCatalog(&fields, b.Events, b.Upcasts, b.Codec),
		plain:  shape.Plain(state),
		schema: sync.OnceValue(func() string { return schemaOf(state, b.SnapshotVersion) }),
	}
	check.Add("Behavior.", fields.Err())
	root.Add(supervisor.Component{Name: "aggregate " + name, Validate: check.Err, Prepare: func(context.Context) error {
		k.schema() // before a deploy can replace the program's file
		return nil
	}})
	kinds.Register(root, name, store)
	k.actors = actors.New(root, name, k.newInstance, b.Actors)
	return k
}

// Name returns the kind's name.
func (k *Kind[S, C, E]) Name() string { return k.name }

// Ask sends a command and returns its outcome once that is durable. A rejection is Decide's error,
// which also matches [actors.ErrRejected], and comes with the unchanged state.
//
// After an error that matches [actors.ErrMaybeHandled] the command may or may not have taken
// effect. With a [RequestID] it is always safe to ask again.
func (k *Kind[S, C, E]) Ask(ctx context.Context, key string, command C, opts ...Option) (Result[S, E], error) {
	r, err := newRequest(command, opts)
	if err != nil {
		return Result[S, E]{}, err
	}
	return k.actors.Ask(ctx, key, r)
}

// Tell queues a command in memory, as [actors.Kind.Tell] does. It is retried through failures and
// takes effect at most once. Nobody hears of a rejection.
func (k *Kind[S, C, E]) Tell(ctx context.Context, key string, command C, opts ...Option) error {
	r, err := newRequest(command, opts)
	if err != nil {
		return err
	}
	return k.actors.Tell(ctx, key, r)
}

// Read returns the present state, with every command that any process has confirmed.
func (k *Kind[S, C, E]) Read(ctx context.Context, key string) (Result[S, E], error) {
	return k.actors.Ask(ctx, key, request[C]{read: true})
}

// Deliver queues a record from an intake as a command, under the record's id.
func (k *Kind[S, C, E]) Deliver(ctx context.Context, key string, parcel actors.Parcel[C]) error {
	return k.actors.Deliver(ctx, key, commandParcel[C]{parcel})
}

// The headers of a record that become its command's correlation and causation ids.
const (
	CorrelationHeader = "correlation-id"
	CausationHeader   = "causation-id"
)

type commandParcel[C any] struct{ actors.Parcel[C] }

func (p commandParcel[C]) Open() (request[C], error) {
	command, err := p.Parcel.Open()
	if err != nil {
		return request[C]{}, err
	}
	origin := p.Origin()
	if origin.Key == "" {
		return request[C]{}, policy.Malformed(errors.New("the record has no key, so it names no aggregate"))
	}
	if origin.ID == "" {
		return request[C]{}, policy.Malformed(errors.New("the record has no id, so a repeat of it could not be told"))
	}
	r, err := newRequest(command, []Option{
		RequestID(origin.ID), CausedBy(origin.Header(CorrelationHeader), origin.Header(CausationHeader)),
	})
	return r, policy.Malformed(err)
}

func (k *Kind[S, C, E]) stream(key string) eventstore.Stream {
	return eventstore.Stream{Kind: k.name, Key: key}
}

// copy returns a state that shares no memory with the one given.
func (k *Kind[S, C, E]) copy(state S) S {
	if k.plain {
		return state
	}
	return shape.Copy(state)
}

func (k *Kind[S, C, E]) view(state S) S {
	if k.behavior.View != nil {
		state = k.behavior.View(state)
	}
	return k.copy(state)
}
