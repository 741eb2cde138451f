package rig

import (
	"errors"
	"testing"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor/policy"
)

// Bubble runs a test on a virtual clock, with an empty database.
func Bubble(t *testing.T, test func(*testing.T, *memstore.Database)) {
	t.Helper()
	fakeclock.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // for handlers that a force has left asleep
		test(t, new(memstore.Database))
	})
}

// Failures are the ways in which a handler can fail, by name.
func Failures() map[string]func() error {
	return map[string]func() error{
		"error":     func() error { return errors.New("no") },
		"rejection": func() error { return actors.Reject(errors.New("no")) },
		"malformed": func() error { return policy.Malformed(errors.New("no")) },
		"panic":     func() error { panic("no") },
	}
}
