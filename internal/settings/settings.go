// Package settings fills in the defaults of a Config struct and gathers its mistakes.
package settings

import (
	"errors"
	"fmt"
)

// Check gathers mistakes. The zero value is ready to use.
type Check struct{ errs []error }

// Number is any type that holds a count, a size or a duration.
type Number interface{ ~int | ~int64 | ~float64 }

// Default gives a zero field its default. A negative field is a mistake; it gets the default too,
// so that a constructor can go on and leave the reporting to start-up.
func Default[N Number](c *Check, name string, field *N, fallback N) {
	if *field > 0 {
		return
	}
	c.Require(*field == 0, "%s is %v: it must not be negative", name, *field)
	*field = fallback
}

// Require records a mistake unless ok.
func (c *Check) Require(ok bool, format string, args ...any) {
	if !ok {
		c.errs = append(c.errs, fmt.Errorf(format, args...))
	}
}

// Add records each mistake that err joins, after prefix. It ignores nil.
func (c *Check) Add(prefix string, err error) {
	if list, ok := err.(mistakes); ok { //nolint:errorlint // a wrapped list is one mistake
		for _, each := range list {
			c.Add(prefix, each)
		}
	} else if err != nil {
		c.errs = append(c.errs, fmt.Errorf("%s%w", prefix, err))
	}
}

// Err returns the mistakes, one to a line, or nil.
func (c *Check) Err() error {
	if len(c.errs) == 0 {
		return nil
	}
	return mistakes(c.errs)
}

type mistakes []error

func (m mistakes) Error() string   { return errors.Join(m...).Error() }
func (m mistakes) Unwrap() []error { return m }
