package mailbox

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// Control is a Proto.Actor mailbox with two lanes, for the actors that steer a runtime. System
// messages overtake user mail. Proto.Actor's context refuses system messages that it does not
// know, so the mailbox takes those of type S off the lane and delivers them itself.
type Control[S any] struct {
	deliver    func(S)
	invoker    actor.MessageInvoker
	dispatcher actor.Dispatcher

	mu           sync.Mutex
	system, user Queue[any]
	buffers      Buffers[any]
	running      bool
	suspended    bool
}

// NewControl returns a mailbox that calls deliver, on the actor's turn, for each S.
func NewControl[S any](deliver func(S)) *Control[S] {
	return &Control[S]{deliver: deliver, running: true} // until Start
}

// Props returns the props of an actor that uses this mailbox. They are good for one spawn.
func (c *Control[S]) Props(receive actor.ReceiveFunc) *actor.Props {
	return actor.PropsFromFunc(receive, actor.WithMailbox(func() actor.Mailbox { return c }))
}

// Signal posts a typed system message. It never blocks.
func (c *Control[S]) Signal(message S) { c.post(&c.system, message) }

// PostSystemMessage implements [actor.Mailbox].
func (c *Control[S]) PostSystemMessage(message any) { c.post(&c.system, message) }

// PostUserMessage implements [actor.Mailbox].
func (c *Control[S]) PostUserMessage(message any) { c.post(&c.user, message) }

// RegisterHandlers implements [actor.Mailbox].
func (c *Control[S]) RegisterHandlers(invoker actor.MessageInvoker, dispatcher actor.Dispatcher) {
	c.invoker, c.dispatcher = invoker, dispatcher
}

// Start implements [actor.Mailbox].
func (c *Control[S]) Start() { c.dispatcher.Schedule(c.run) }

// UserMessageCount implements [actor.Mailbox].
func (c *Control[S]) UserMessageCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.user.Len()
}

func (c *Control[S]) post(lane *Queue[any], message any) {
	c.mu.Lock()
	lane.Push(message, &c.buffers, false)
	idle := !c.running
	c.running = true
	c.mu.Unlock()
	if idle {
		c.dispatcher.Schedule(c.run)
	}
}

func (c *Control[S]) run() {
	for {
		c.mu.Lock()
		lane := &c.system
		if lane.Len() == 0 && !c.suspended {
			lane = &c.user
		}
		if lane.Len() == 0 {
			c.running = false
			c.mu.Unlock()
			return
		}
		message := lane.Front(1)[0]
		lane.Drop(1, &c.buffers)
		c.mu.Unlock()

		if lane == &c.user {
			c.invoker.InvokeUserMessage(message)
			continue
		}
		switch m := message.(type) {
		case *actor.SuspendMailbox:
			c.suspended = true
		case *actor.ResumeMailbox:
			c.suspended = false
		case S:
			c.deliver(m)
		default:
			c.invoker.InvokeSystemMessage(m)
		}
	}
}
