package actors

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/asynkron/protoactor-go/actor"
)

// PID returns a key's Proto.Actor address, under which plain Proto.Actor code can reach it.
//
// A message of type M is sent as by [Kind.TryTell]. If it has a sender, that gets the reply, or the
// handler's error. A send that is refused, or of another type, becomes a dead-letter event; so do
// Stop and Poison, as only the kind stops its keys. A watcher is told when the kind has stopped.
//
// The PID outlives passivation and restarts. It is registered until the kind stops, or until
// nothing in the process holds or watches it.
func (k *Kind[M, R]) PID(key string) *actor.PID { return k.pids.get(key) }

// pids is the Proto.Actor process behind all the PIDs of a kind.
type pids[M, R any] struct {
	kind *Kind[M, R]

	mu       sync.Mutex
	prefix   string // of the ids; it is set before the first PID exists
	known    map[string]weak.Pointer[actor.PID]
	watchers map[string]*watched
	closed   bool
}

type watched struct {
	pid *actor.PID // keeps it registered
	by  actor.PIDSet
}

func (p *pids[M, R]) get(key string) *actor.PID {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.getLocked(key)
}

func (p *pids[M, R]) getLocked(key string) *actor.PID {
	system := p.kind.root.System()
	if p.known == nil {
		p.prefix = fmt.Sprintf("lull%s/%s/", system.ProcessRegistry.NextId(), p.kind.name)
		p.known, p.watchers = map[string]weak.Pointer[actor.PID]{}, map[string]*watched{}
	}
	if p.closed {
		return system.NewLocalPID(p.prefix + key)
	}
	if pid := p.known[key].Value(); pid != nil {
		return pid
	}
	pid, _ := system.ProcessRegistry.Add(p, p.prefix+key) // if it is there already, it is p
	key = p.keyOf(pid)
	p.known[key] = weak.Make(pid)
	runtime.AddCleanup(pid, p.forget, key)
	return pid
}

func (p *pids[M, R]) keyOf(pid *actor.PID) string { return strings.TrimPrefix(pid.Id, p.prefix) }

func (p *pids[M, R]) forget(key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known[key].Value() == nil {
		p.unregister(key)
	}
}

func (p *pids[M, R]) unregister(key string) {
	system := p.kind.root.System()
	system.ProcessRegistry.Remove(system.NewLocalPID(p.prefix + key))
	delete(p.known, key)
}

// SendUserMessage implements [actor.Process].
func (p *pids[M, R]) SendUserMessage(pid *actor.PID, mail any) {
	k, system := p.kind, p.kind.root.System()
	_, body, replyTo := actor.UnwrapEnvelope(mail)
	_, poison := body.(*actor.PoisonPill)
	message, ok := body.(M)
	e := envelope[M, R]{message: message}
	if replyTo != nil {
		e.ticket = k.newTicket(sender{})
		e.ticket.caller = requester[R]{system, replyTo}
	}
	if !ok || poison || k.send(k.ctx, p.keyOf(pid), e, sender{}, false) != nil {
		system.DeadLetter.SendUserMessage(pid, mail)
	}
}

// SendSystemMessage implements [actor.Process].
func (p *pids[M, R]) SendSystemMessage(pid *actor.PID, message any) {
	if !p.watch(p.keyOf(pid), message) {
		p.kind.root.System().DeadLetter.SendSystemMessage(pid, message) // which answers a Watch
	}
}

// Stop implements [actor.Process].
func (p *pids[M, R]) Stop(pid *actor.PID) { p.kind.root.System().DeadLetter.Stop(pid) }

func (p *pids[M, R]) watch(key string, message any) (understood bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m := message.(type) {
	case *actor.Watch:
		if p.closed {
			return false
		}
		if p.watchers[key] == nil {
			p.watchers[key] = &watched{pid: p.getLocked(key)}
		}
		p.watchers[key].by.Add(m.Watcher)
	case *actor.Unwatch:
		if w := p.watchers[key]; w != nil && w.by.Remove(m.Watcher) && w.by.Empty() {
			delete(p.watchers, key)
		}
	default:
		return false
	}
	return true
}

func (p *pids[M, R]) close() {
	p.mu.Lock()
	for key := range p.known {
		p.unregister(key)
	}
	watchers := p.watchers
	p.closed, p.watchers = true, nil
	p.mu.Unlock()
	for _, w := range watchers {
		for _, watcher := range w.by.Values() {
			process, _ := p.kind.root.System().ProcessRegistry.Get(watcher)
			process.SendSystemMessage(watcher, &actor.Terminated{Who: w.pid})
		}
	}
}

// requester is a Proto.Actor sender that waits for a reply.
type requester[R any] struct {
	system *actor.ActorSystem
	pid    *actor.PID
}

func (r requester[R]) answer(reply R, err error) {
	if err != nil {
		r.system.Root.Send(r.pid, err)
		return
	}
	r.system.Root.Send(r.pid, reply)
}
