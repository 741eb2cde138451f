package supervisor

import (
	"log/slog"
	"sync"
	"time"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/mailbox"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor/policy"
)

// EventType says what an [Event] is about.
type EventType string

// The types of event.
const (
	PhaseChanged  EventType = "phase"          // the runtime entered Phase
	Decided       EventType = "decision"       // a policy met Err with Decision
	BreakerOpened EventType = "breaker opened" // a kind is held, after Err
	BreakerClosed EventType = "breaker closed" // a kind runs again
	SlowHandler   EventType = "slow handler"   // a handler has been running unusually long
)

// Event is something that happened in a runtime. Fields that do not apply to its type are zero.
type Event struct {
	Type      EventType
	Time      time.Time
	Phase     shutdown.Phase
	Component string
	Key       string
	Err       error
	Decision  policy.Decision
	Attempts  int
}

// Publish stamps an event with the time and passes it to the observer. It never blocks.
func (r *Root) Publish(e Event) {
	r.count(e)
	o := &r.observer
	e.Time = time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.recent[o.published%len(o.recent)] = e
	o.published++
	if o.notify == nil || o.queue.Len() >= observerBacklog && e.Type != PhaseChanged {
		return
	}
	if o.queue.Push(e, &o.buffers, false); o.queue.Len() == 1 {
		go o.run()
	}
}

// Recent returns the last 64 events, newest first.
func (r *Root) Recent() (events []Event) {
	o := &r.observer
	o.mu.Lock()
	defer o.mu.Unlock()
	for age := range min(o.published, len(o.recent)) {
		events = append(events, o.recent[(o.published-1-age)%len(o.recent)])
	}
	return events
}

const (
	observerBacklog = 4096
	observerStuck   = 50 * time.Millisecond
)

// observer has a goroutine while its queue is not empty. The head is the event being delivered.
type observer struct {
	notify func(Event)
	logger *slog.Logger

	mu        sync.Mutex
	queue     mailbox.Queue[Event]
	buffers   mailbox.Buffers[Event]
	recent    [64]Event // a ring
	published int
}

func (o *observer) run() {
	o.mu.Lock() // not unlocked by a defer, which an observer's runtime.Goexit would run unlocked
	for o.queue.Len() > 0 {
		e := o.queue.Front(1)[0]
		o.mu.Unlock()
		if err := guard.Call(func() error { o.notify(e); return nil }); err != nil {
			o.logger.Error("the observer panicked", "error", err)
		}
		o.mu.Lock()
		o.queue.Drop(1, &o.buffers)
	}
	o.mu.Unlock()
}

func (o *observer) unfinished() []shutdown.Unfinished {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queue.Len() == 0 || time.Since(o.queue.Front(1)[0].Time) < observerStuck {
		return nil
	}
	return []shutdown.Unfinished{{Part: shutdown.Component, Name: "observer", Reason: "had not returned"}}
}
