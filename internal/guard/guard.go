// Package guard keeps a panic in users' code from ending the process.
package guard

import (
	"runtime/debug"

	"github.com/lull-go/lull/supervisor/policy"
)

// Recover must be deferred. It turns a panic into a [*policy.PanicError] in *err.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = &policy.PanicError{Value: value, Stack: debug.Stack()}
	}
}

// Call returns fn's error, or its panic as an error.
func Call(fn func() error) (err error) {
	defer Recover(&err)
	return fn()
}
