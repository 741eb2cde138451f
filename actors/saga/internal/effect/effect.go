// Package effect is what a saga's reaction comes to, for the runner and the test kit to carry out.
package effect

import (
	"context"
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

// Timer sets or cancels the timer with its name.
type Timer[I any] struct {
	Name   string
	After  time.Duration
	Input  I
	Cancel bool
}

// Step is a command, if Call is nil, or else an outside call.
type Step[I any] struct {
	Command aggregate.Addressed

	Name   string
	Within time.Duration
	Call   func(ctx context.Context, id string) (I, error)

	// Outcome makes the input that follows a command, or a call that failed. It may be nil.
	Outcome func(error) I
}

// Timer returns the last word on the named timer, if there is one.
func (l *Effects[I]) Timer(name string) (last Timer[I], found bool) {
	for _, t := range l.Timers {
		if t.Name == name {
			last, found = t, true
		}
	}
	return last, found
}
