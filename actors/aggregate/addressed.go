package aggregate

import "context"

// Addressed is a command and the aggregate that it is for, ready for a saga to send.
type Addressed struct {
	Kind, Key string
	// Command is there for tests to compare.
	Command any
	// Ask sends the command as [Kind.Ask] does, and returns only the error.
	Ask func(ctx context.Context, opts ...Option) error
}

// To addresses a command and sends nothing. A test that sends nothing may call it on a nil kind.
func (k *Kind[S, C, E]) To(key string, command C) Addressed {
	a := Addressed{Key: key, Command: command, Ask: func(ctx context.Context, opts ...Option) error {
		_, err := k.Ask(ctx, key, command, opts...)
		return err
	}}
	if k != nil {
		a.Kind = k.Name()
	}
	return a
}
