package intaketest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources/producer"
)

const (
	// patience bounds the wait for something that must happen.
	patience = 30 * time.Second
	// glance is how long something that must not happen is given the chance to.
	glance = 250 * time.Millisecond
)

// note is the value of a record: the Nth that was published for its key.
type note struct {
	Key     string
	N       int
	Padding string `json:",omitempty"`
}

func (n note) is(key string, number int) bool { return n.Key == key && n.N == number }

// history lists, for each key, the numbers of its notes.
type history map[string][]int

func (h history) add(n note) { h[n.Key] = append(h[n.Key], n.N) }

func (h history) size() (notes int) {
	for _, numbers := range h {
		notes += len(numbers)
	}
	return notes
}

// trial is one check on one topic, through all the lives of its service.
type trial struct {
	testing.TB
	Harness
	topic      Topic
	checkLeaks bool

	mu        sync.Mutex
	changed   chan struct{} // closed by the next change, if anyone waits for it
	published history
	events    [stages][]note
	letters   []actors.DeadLetter
	log       strings.Builder
}

// stage is how far a note has come.
type stage int

const (
	began   stage = iota // an attempt at it
	ended                // its handler, in success or rejection
	relayed              // the message that its handler sent on
	stages
)

func (r *trial) change(apply func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if apply(); r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

func (r *trial) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *trial) mark(s stage, n note) { r.change(func() { r.events[s] = append(r.events[s], n) }) }

func (r *trial) history(s stage) history {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := history{}
	for _, n := range r.events[s] {
		h.add(n)
	}
	return h
}

// await fails the check unless met, which runs under the lock, comes true.
func (r *trial) await(what string, met func() bool) {
	r.Helper()
	timeout := time.After(patience + r.Redelivery)
	for {
		changed := make(chan struct{})
		r.mu.Lock()
		done := met()
		r.changed = changed
		r.mu.Unlock()
		if done {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			r.Fatalf("gave up waiting for %s: %d attempts began, and these ended: %v", what, r.history(began).size(), r.history(ended))
		}
	}
}

func (r *trial) awaitCount(s stage, count int) {
	r.Helper()
	what := [stages]string{"attempts to begin", "handlers to end", "relayed messages"}[s]
	r.await(fmt.Sprint(count, " ", what), func() bool { return len(r.events[s]) >= count })
}

func (r *trial) awaitEnd(key string, number int) {
	r.Helper()
	r.await(fmt.Sprintf("record %d of key %q", number, key), func() bool {
		return slices.ContainsFunc(r.events[ended], func(n note) bool { return n.is(key, number) })
	})
}

// next returns a key's next message, and counts it as published.
func (r *trial) next(key, padding string) producer.Message {
	n := note{key, len(r.published[key]), padding}
	r.published.add(n)
	value, _ := json.Marshal(n) // a note always encodes
	return producer.Message{Key: key, Value: value}
}

// compose returns the next message of each key.
func (r *trial) compose(keys []string) (messages []producer.Message) {
	for _, key := range keys {
		messages = append(messages, r.next(key, ""))
	}
	return messages
}

func (r *trial) send(messages ...producer.Message) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return r.topic.Publish(ctx, messages)
}

func (r *trial) publish(keys ...string) {
	r.Helper()
	require.NoError(r, r.send(r.compose(keys)...), "publish")
}

// spread returns count keys, going round so many distinct ones.
func spread(count, distinct int) (keys []string) {
	for i := range count {
		keys = append(keys, "key-"+strconv.Itoa(i%distinct))
	}
	return keys
}

// fence publishes one more record for each key and waits for them all. Whatever the topic still
// had for those keys has come by then.
func (r *trial) fence() {
	r.Helper()
	var keys []string
	for key := range r.published {
		keys = append(keys, key)
	}
	r.publish(keys...)
	for _, key := range keys {
		r.awaitEnd(key, len(r.published[key])-1)
	}
}

// finish stops a service and proves, through a successor if the topic is durable, that every
// record published was handled once and in order.
func (r *trial) finish(s *service) {
	r.Helper()
	s.stop()
	if r.Durable {
		s = r.start(release{})
		r.fence()
		s.stop()
	}
	require.Equal(r, r.published, r.history(ended), "each key's records must end once, in order")
}

func (r *trial) awaitNoGoroutines(before goleak.Option) {
	options := append([]goleak.Option{before}, r.Lingering...)
	err := goleak.Find(options...)
	for deadline := time.Now().Add(patience / 3); err != nil && time.Now().Before(deadline); {
		err = goleak.Find(options...) // which waits a little itself
	}
	if err != nil {
		r.Errorf("the service has ended, but: %v", err)
	}
}
