// Package fakeclock runs a test on a fake clock. Tests call it in place of synctest.Test.
package fakeclock

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
)

// Test runs test in a synctest bubble: on one processor if the race detector is on.
//
// Go 1.26 fires a bubble's due timer on whichever thread touches it, yet gives all of the bubble's
// timers one race context, and two threads inside it crash the detector. The detector needs no
// parallelism to find a race, and `make test` runs the core again without it, on every processor.
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	defer Serialize()()
	synctest.Test(t, test) //nolint:forbidigo // the one place that may
}

var serial struct {
	sync.Mutex
	bubbles int
	procs   int // GOMAXPROCS before the first of them
}

// Serialize is for a bubble that Test does not make, as rapid.SyncTest's.
func Serialize() (restore func()) {
	if !race {
		return func() {}
	}
	serial.Lock()
	defer serial.Unlock()
	if serial.bubbles++; serial.bubbles == 1 {
		serial.procs = runtime.GOMAXPROCS(1)
	}
	return func() {
		serial.Lock()
		defer serial.Unlock()
		if serial.bubbles--; serial.bubbles == 0 {
			runtime.GOMAXPROCS(serial.procs)
		}
	}
}
