// Package effect is what a saga's reaction comes to, for the runner and the test kit to carry out.
package effect

import (
	"slices"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
)

// List holds the effects of one event, for a saga with inputs I. Embedding it exports nothing.
type List[I any] struct{ effects Effects[I] }

// Effects are the contents of a list.
type Effects[I any] struct {
	Timers []Timer[I]
	Steps  []Step[I]
}

// Of returns the effects in the list that r embeds.
func Of[I any](r interface{ list() *Effects[I] }) *Effects[I] { return r.list() }

func (l *List[I]) list() *Effects[I] { return &l.effects }

// Add puts a step after the others.
func (l *Effects[I]) Add(s Step[I]) { l.Steps = append(l.Steps, s) }

// Timer sets or cancels the timer with its name.
type Timer[I any] struct {
	Name   string
	After  time.Duration
	Input  I
	Cancel bool
}

// Set puts t in the place of any earlier word on the timer with its name.
func (l *Effects[I]) Set(t Timer[I]) {
	l.Timers = append(slices.DeleteFunc(l.Timers, func(old Timer[I]) bool { return old.Name == t.Name }), t)
}

// Timer returns the word on the named timer, if there is one.
func (l *Effects[I]) Timer(name string) (_ Timer[I], found bool) {
	for _, t := range l.Timers {
		if t.Name == name {
			return t, true
		}
	}
	return Timer[I]{}, false
}

// Picker makes an input of another aggregate's event. Embedding it exports nothing.
type Picker[I any] struct{ pick Pick[I] }

// Pick returns the key of the saga that an event is for, or "", and its input. It declines an
// event of another kind's type.
type Pick[I any] func(aggregate.Recorded[any]) (key string, input I, known bool)

// NewPicker returns a picker of events of type E.
func NewPicker[I, E any](pick func(aggregate.Recorded[E]) (string, I)) Picker[I] {
	return Picker[I]{func(e aggregate.Recorded[any]) (key string, input I, known bool) {
		event, known := e.Event.(E)
		if known {
			key, input = pick(aggregate.Recorded[E]{Event: event, Key: e.Key, Version: e.Version, Time: e.Time, Request: e.Request, Trace: e.Trace})
		}
		return key, input, known
	}}
}

// PickOf returns the function of the picker that t embeds.
func PickOf[I any](t interface{ picker() Pick[I] }) Pick[I] { return t.picker() }

func (p Picker[I]) picker() Pick[I] { return p.pick }
