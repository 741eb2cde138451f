package bench

import (
	"time"

	"github.com/lull-go/lull/actors"
)

// Dispatcher is the thing measured. It passes every message to [Setup.Handle] once: one key's
// messages one at a time, and in the order in which each sender sent them.
type Dispatcher interface {
	// Send queues a message, and may wait for room. Many goroutines call it at once.
	Send(key string, m Message) error
	// Close releases the dispatcher, after the last Send. It is not timed.
	Close() error
}

// BatchSender is a Dispatcher with a call that takes many messages. Others get one Send for each.
type BatchSender interface {
	// SendAll is Send for each message in order. The slice is reused.
	SendAll(messages []Keyed) error
}

// Asker is a Dispatcher with request and reply of its own. Others reply on a channel per caller.
type Asker interface {
	// Ask returns once the message has been handled.
	Ask(key string, m Message) error
}

// Engine is a named design of dispatcher.
type Engine struct {
	Name string
	// Open makes a fresh dispatcher for one run.
	Open func(Setup) (Dispatcher, error)
	// OpenFlow, if set, is Open for a design that retries and lets its handlers send. Others are
	// opened once for each hop, with a handler that sleeps before it tries again.
	OpenFlow func(Setup, Flow) (Dispatcher, error)
}

// The names of the engines in package engines, by which targets refer to them.
const (
	Lull       = "lull"
	ProtoActor = "protoactor"
	Goroutine  = "goroutine"
	Lanes      = "lanes"
)

// Setup is what an engine is told before a run.
type Setup struct {
	// Handle is the handler.
	Handle func(Message)
	// Keys is how many distinct keys there will be.
	Keys int
	Tuning
}

// Tuning holds the settings of the built-in engines. Zero is each engine's default.
type Tuning struct {
	// KeyCapacity, Capacity, Concurrency and MaxResident are lull's. Default: as in [actors.Config].
	KeyCapacity, Capacity, Concurrency, MaxResident int
	// Metrics gives lull an OpenTelemetry meter provider.
	Metrics bool
	// Lanes is the number of channels that the lanes engine hashes keys onto. Default 64.
	Lanes int
	// Buffer is the capacity of each channel in the lanes and goroutine engines. Default 8 to 1,024, to
	// suit the number of channels.
	Buffer int
}

// Message is two words that a dispatcher carries and need not look at.
type Message struct {
	key uint32
	// seq rises with each message of one sender, whose number is in its low bits.
	seq  uint32
	note *note
}

// Keyed is a message and its key.
type Keyed = actors.Keyed[Message]

// note holds what only some messages carry, so that the rest stay small.
type note struct {
	timed   bool
	due     time.Duration // since the round began
	work    time.Duration // a trace's service time
	payload []byte
}
