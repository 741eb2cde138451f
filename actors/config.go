package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/supervisor/policy"
)

// Config holds a kind's settings. The zero value is the defaults.
type Config struct {
	// KeyCapacity bounds one key's messages, the running one included. Default 4,096.
	KeyCapacity int
	// Capacity bounds the messages of all keys together. Senders can begin to wait at seven eighths of
	// it. Records from an intake count toward neither bound: the intake's demand bounds them. Default
	// 131,072.
	Capacity int
	// Reserve is how far a handler's send, which never waits, may exceed either bound before it gets
	// [ErrFull]. Default 16,384.
	Reserve int
	// Concurrency bounds the handlers that run at once. One that waits on an Ask does not count.
	// Default 16,384.
	Concurrency int
	// MaxResident bounds the idle actors kept in memory. Past it the least recently used are
	// passivated: among a few thousand at a time, and with uses within a second of each other as
	// equally recent. Default 250,000.
	MaxResident int
	// IdleTimeout is how long an actor is kept with no messages. Default 5 min.
	IdleTimeout time.Duration
	// AskTimeout bounds an Ask, besides its context. One that has not started by its last second
	// (or last quarter, if that is shorter) gets [ErrNotHandled], so an overloaded key still answers
	// those that it starts. Default 10 s.
	AskTimeout time.Duration
	// HandlerTimeout cancels a handler's context after this long. Default none.
	HandlerTimeout time.Duration
	// SlowAfter is how long a handler may run before it is reported. Default 10 s.
	SlowAfter time.Duration
	// Policy says how failures are met.
	Policy policy.Policy
	// Strategy is a Proto.Actor strategy that decides in place of Policy's rules and attempts. Its
	// "resume" retries, "restart" retries on a new actor, and "stop" parks the key; it sees that key as
	// its only child. Back-off, the breaker and the marks of package policy still apply. Default none.
	Strategy actor.SupervisorStrategy
	// DeadLetters stores the messages whose attempts have run out. With none, their key is parked.
	// Default none.
	DeadLetters DeadLetterSink
}

func (c Config) resolve(name string, canSpawn bool) (Config, error) {
	var check settings.Check
	var err error
	check.Require(name != "", "the name is empty")
	check.Require(canSpawn, "the function that makes an actor is nil")
	settings.Default(&check, "Config.KeyCapacity", &c.KeyCapacity, settings.KeyCapacity)
	settings.Default(&check, "Config.Capacity", &c.Capacity, settings.Capacity)
	settings.Default(&check, "Config.Reserve", &c.Reserve, 1<<14)
	settings.Default(&check, "Config.Concurrency", &c.Concurrency, settings.Concurrency)
	settings.Default(&check, "Config.MaxResident", &c.MaxResident, 250_000)
	settings.Default(&check, "Config.IdleTimeout", &c.IdleTimeout, 5*time.Minute)
	settings.Default(&check, "Config.AskTimeout", &c.AskTimeout, 10*time.Second)
	settings.Default(&check, "Config.HandlerTimeout", &c.HandlerTimeout, 0)
	settings.Default(&check, "Config.SlowAfter", &c.SlowAfter, 10*time.Second)
	const most = 1 << 30
	check.Require(c.KeyCapacity <= most, "Config.KeyCapacity is %d: the most is %d", c.KeyCapacity, most)
	check.Require(c.Reserve < most, "Config.Reserve is %d: it must be under %d", c.Reserve, most)
	c.Policy, err = c.Policy.Resolve()
	check.Add("Config.Policy.", err)
	return c, check.Err()
}
