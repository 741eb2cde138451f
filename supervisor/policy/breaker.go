package policy

import (
	"slices"
	"time"
)

// Breaker tells an outage from a bad message: when many keys fail and none succeeds, the fault is
// not in the messages. An open breaker holds a kind's mail and lets one key through at a time.
type Breaker struct {
	// Keys is how many distinct keys must fail, with no success between, to open it. Default 5.
	Keys int
	// Probe is the time between the keys that an open breaker lets through. Default 250 ms.
	Probe time.Duration
	// Off disables the breaker.
	Off bool
}

// Streak is a breaker's state: the failures since the last success. A success resets it to the
// zero value, which is closed.
type Streak struct {
	keys []string
	open bool
}

// Open reports whether the kind is held.
func (s Streak) Open() bool { return s.open }

// Fail returns the streak after a failure of key.
func (b Breaker) Fail(s Streak, key string) Streak {
	if b.Off || s.open || slices.Contains(s.keys, key) {
		return s
	}
	keys := append(slices.Clip(s.keys), key)
	return Streak{keys: keys, open: len(keys) >= b.Keys}
}
