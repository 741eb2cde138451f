package localfirst

import (
	"context"
	"fmt"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
)

// key is a key whose messages the bus has kept track of. Forgetting one is always safe: its queued
// local messages are withdrawn, and their copies and its next message take the broker's path.
type key struct {
	// awaited is its latest message on the broker's path, or nil if that path is empty.
	awaited *message
}

// message is one that the bus has published. The bus's lock guards it.
type message struct {
	bus        *Bus
	token, key string
	bytes      int

	chain   context.Context // leased until its copy has ended; nil if it cannot go locally
	release func()
	timer   *time.Timer

	under   *key // what it was delivered locally under, or nil
	handled bool // by that delivery
	arrived bool // its copy has been handed over
	proven  bool // and handled
}

// track begins to follow a message, if there is room.
func (b *Bus) track(ctx context.Context, m *message) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.messages) >= b.cfg.MaxPending {
		return false
	}
	b.messages[m.token] = m
	if chain, release, err := b.root.Lease(ctx); err == nil {
		m.chain, m.release = chain, release
		b.expected++
		b.announce()
	}
	return true
}

// written picks the path of a message whose write has been answered.
func (b *Bus) written(m *message, record intake.Record, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	k := b.keys[m.key]
	switch {
	case err != nil || b.messages[m.token] == nil: // its copy may be on the way, unwatched
		b.forget(m)
		b.forgetKey(m.key)
	case m.proven:
		b.forget(m)
		b.await(m.key, nil)
	case k == nil || k.awaited != nil || !b.deliver(m, k, record):
		m.unlease()
		b.await(m.key, m)
	}
}

func (b *Bus) deliver(m *message, k *key, record intake.Record) bool {
	room := b.queued.Records < b.cfg.MaxPending && m.bytes <= b.cfg.MaxBytes-b.queued.Bytes
	if !room || m.arrived || m.chain == nil || b.route.Deliver(m.chain, record, m) != nil {
		return false
	}
	m.under = k
	b.queued.Records++
	b.queued.Bytes += m.bytes
	return true
}

// await notes a key's latest message on the broker's path. The earlier ones come before it, so
// they need no watching.
func (b *Bus) await(name string, m *message) {
	k := b.keys[name]
	if k == nil {
		for other := range b.keys {
			if len(b.keys) < b.cfg.MaxPending {
				break
			}
			b.forgetKey(other)
		}
		k = &key{}
		b.keys[name] = k
	}
	b.forget(k.awaited)
	k.awaited = m
}

func (b *Bus) forgetKey(name string) {
	if k := b.keys[name]; k != nil {
		b.forget(k.awaited)
		delete(b.keys, name)
	}
}

func (b *Bus) forget(m *message) {
	if m != nil {
		m.unlease()
		delete(b.messages, m.token)
		delete(b.orphans, m.token)
	}
}

func (m *message) unlease() {
	if m.chain == nil {
		return
	}
	if !m.arrived {
		m.bus.expected--
	}
	if m.timer != nil {
		m.timer.Stop()
	}
	m.release()
	m.chain, m.release = nil, nil
}

// limitWait bounds how much longer the message may hold a stop.
func (m *message) limitWait() {
	b := m.bus
	if m.chain == nil || m.timer != nil {
		return
	}
	m.timer = time.AfterFunc(b.cfg.CopyTimeout, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if m.chain != nil && !m.arrived && b.messages[m.token] != nil && !b.gaveUp {
			b.gaveUp = true
			b.root.Fail(fmt.Errorf("%s: handled messages will be delivered again: their copies did not come back within Config.CopyTimeout, %v", b.name, b.cfg.CopyTimeout))
		}
		m.unlease()
	})
}

// Begin lets a local delivery start, unless its key has been forgotten or has moved.
func (m *message) Begin() bool {
	b := m.bus
	owned := b.intake.Owns(m.key)
	b.mu.Lock()
	defer b.mu.Unlock()
	if !owned || b.keys[m.key] != m.under {
		return false
	}
	b.running[m] = struct{}{}
	return true
}

// Close ends an attempt at a local delivery.
func (m *message) Close(fate actors.Fate) {
	b := m.bus
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.running, m)
	b.announce()
	if fate == actors.Deferred {
		return
	}
	b.queued.Records--
	b.queued.Bytes -= m.bytes
	if m.handled = fate == actors.Acknowledged; !m.handled {
		b.forget(m)
		b.forgetKey(m.key)
	} else if b.stopping {
		m.limitWait()
	}
}
