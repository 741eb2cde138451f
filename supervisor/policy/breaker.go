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
	keys []failing
	open bool
}

type failing struct {
	key   string
	times int
}

// Open reports whether the kind is held.
func (s Streak) Open() bool { return s.open }

// Shared reports whether the failure of key that the streak has just taken looks like an outage:
// another key is failing too, and nothing has succeeded since the message was first retried. Past
// is the message's history before that failure.
func (s Streak) Shared(key string, past History) bool {
	i := s.find(key)
	return len(s.keys) > 1 && i >= 0 && past.Failures > 0 && s.keys[i].times >= past.Failures
}

// Fail returns the streak after a failure of key.
func (b Breaker) Fail(s Streak, key string) Streak {
	if b.Off || s.open {
		return s
	}
	keys := slices.Clone(s.keys)
	if i := s.find(key); i >= 0 {
		keys[i].times++
	} else {
		keys = append(keys, failing{key, 1})
	}
	return Streak{keys: keys, open: len(keys) >= b.Keys}
}

func (s Streak) find(key string) int {
	return slices.IndexFunc(s.keys, func(f failing) bool { return f.key == key })
}
