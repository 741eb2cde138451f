package localfirst

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
)

// shortcut is the bus as the broker's intake sees it. A local delivery is always queued before its
// copy and in the same mailbox, so it has ended by the time that the copy's turn comes.
type shortcut struct{ *Bus }

// original returns the message that a record is the copy of, or nil.
func (s shortcut) original(r *intake.Record) *message {
	token := r.Header(copyHeader)
	if m := cmp.Or(s.messages[token], s.orphans[token]); m != nil && m.key == r.Key {
		return m
	}
	return nil
}

func (s shortcut) Arrived(r *intake.Record) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.original(r)
	if m == nil {
		return nil
	}
	if m.chain != nil && !m.arrived {
		s.expected--
	}
	m.arrived = true
	return m.chain
}

func (s shortcut) Taken(r *intake.Record) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.original(r)
	return m != nil && m.handled
}

func (s shortcut) Ended(r *intake.Record, fate actors.Fate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, k := s.original(r), s.keys[r.Key]
	switch {
	case fate != actors.Acknowledged: // nothing may overtake it
		s.forgetKey(r.Key)
		if m != nil && m.under == nil {
			s.forget(m)
		}
	case m == nil:
	case m.under != nil:
		s.forget(m)
	case k != nil && k.awaited == m:
		s.await(m.key, nil)
	default: // its write has yet to be answered
		m.proven = true
	}
}

func (s shortcut) AwaitCopy(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waitUntil(ctx, func() bool { return s.expected > 0 })
}

// TermOver forgets every key, as it cannot tell which have moved. The copies of local deliveries
// are still known if they do come here.
func (s shortcut) TermOver(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.keys)
	for _, m := range s.messages {
		if m.under == nil {
			s.forget(m)
		}
	}
	for _, m := range s.orphans {
		if len(s.orphans)+len(s.messages) <= s.cfg.MaxPending {
			break
		}
		s.forget(m)
	}
	for token, m := range s.messages {
		s.orphans[token] = m
		m.limitWait()
	}
	clear(s.messages)

	for _, m := range slices.Collect(maps.Keys(s.running)) {
		s.waitUntil(ctx, func() bool {
			_, running := s.running[m]
			return !running
		})
	}
}

// waitUntil is called with the lock held, and releases it while it waits.
func (b *Bus) waitUntil(ctx context.Context, met func() bool) bool {
	for ctx.Err() == nil && !met() {
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		b.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
	return ctx.Err() == nil
}

func (b *Bus) announce() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}
