package actors

import (
	"context"
	"errors"
	"fmt"

	"github.com/lull-go/lull/mailbox"
	"github.com/lull-go/lull/supervisor"
)

// Tell queues a message for a key. Once it returns nil, the message is handled before a graceful
// stop ends, or the stop reports it lost.
//
// If the mailbox is full, Tell waits for room or for ctx. A handler's Tell never waits, so handlers
// cannot deadlock: it uses [Config.Reserve], and then gets [ErrFull].
func (k *Kind[M, R]) Tell(ctx context.Context, key string, message M) error {
	if untraced(ctx) && k.drop(key, message) {
		return nil
	}
	return k.tell(ctx, key, message, true)
}

// TryTell is Tell, but returns [ErrFull] rather than wait.
func (k *Kind[M, R]) TryTell(ctx context.Context, key string, message M) error {
	if untraced(ctx) && k.drop(key, message) {
		return nil
	}
	return k.tell(ctx, key, message, false)
}

// Keyed is a message and its key.
type Keyed[M any] struct {
	Key     string
	Message M
}

// TellAll is Tell for each message in order. It returns how many it queued: all of them, unless
// there is an error.
func (k *Kind[M, R]) TellAll(ctx context.Context, messages []Keyed[M]) (int, error) {
	plain := untraced(ctx)
	for i := range messages {
		m := &messages[i]
		if plain && k.drop(m.Key, m.Message) {
			continue
		}
		if err := k.tell(ctx, m.Key, m.Message, true); err != nil {
			return i, err
		}
	}
	return len(messages), nil
}

func (k *Kind[M, R]) tell(ctx context.Context, key string, message M, wait bool) error {
	from, e := k.senderOf(ctx), envelope[M, R]{message: message}
	if from.span != nil {
		e.ticket = k.newTicket(from)
	}
	return k.send(ctx, key, e, from, wait)
}

// The two ways in which an offer finds no room.
var (
	errKeyFull  = fmt.Errorf("%w: the key is at Config.KeyCapacity", ErrFull)
	errKindFull = fmt.Errorf("%w: the kind is at Config.Capacity", ErrFull)
)

var errKeyRefused = fmt.Errorf("%w: an earlier message for this key failed and was handed back", supervisor.ErrStopping)

func (k *Kind[M, R]) send(ctx context.Context, key string, e envelope[M, R], from sender, wait bool) error {
	if err := CheckKey(key); err != nil {
		return fmt.Errorf("send to %s: %w", k.name, err)
	}
	s, hash := k.locate(key)
	s.mu.Lock()
	created, err := s.offer(hash, key, e, from)
	if err != nil && wait && from.handler == nil {
		created, err = s.insist(ctx, hash, key, e, from, err)
	}
	s.unlock()
	if err != nil {
		return fmt.Errorf("send to %s %q: %w", k.name, key, err)
	}
	if created {
		k.limitResidents()
	}
	return nil
}

// offer queues a message if it is admitted and there is room. It reports whether the key is new.
func (s *shard[M, R]) offer(hash uint64, key string, e envelope[M, R], from sender) (created bool, err error) {
	k := s.kind
	s.sortAll()
	c := s.table.get(hash, key)
	if s.closed {
		return false, supervisor.ErrStopping
	}
	if c != nil && c.refused {
		return false, errKeyRefused
	}
	var load int32
	if e.counted() {
		reserve := 0
		if from.handler != nil {
			reserve = k.cfg.Reserve
		}
		if c != nil && int(c.load) >= k.cfg.KeyCapacity+reserve {
			return false, errKeyFull
		}
		if !k.budget.Take(&s.purse, reserve) {
			return false, errKindFull
		}
		load = 1
	}
	if err := s.tally.Admit(from.chained); err != nil {
		k.budget.Give(&s.purse, int(load))
		return false, err
	}
	if created = c == nil; created {
		c = s.create(hash, key)
	}
	c.load += load
	if e.ticket != nil {
		e.ticket.self = &c.self
	}
	*s.reserve(c) = e
	return created, nil
}

// insist waits for room and offers again, for as long as the trouble is lack of room.
func (s *shard[M, R]) insist(ctx context.Context, hash uint64, key string, e envelope[M, R], from sender, err error) (created bool, _ error) {
	for errors.Is(err, ErrFull) {
		lacked := err
		if lacked == errKeyFull { //nolint:errorlint // offer returns it bare
			err = s.awaitKey(ctx, key)
		} else {
			s.mu.Unlock()
			err = s.kind.budget.Wait(ctx)
			s.mu.Lock()
		}
		if err != nil {
			return false, fmt.Errorf("%w: %w", lacked, err)
		}
		if created, err = s.offer(hash, key, e, from); err != nil && err != lacked { //nolint:errorlint // as above
			// This sender was woken for room that it will not use: the next in line gets it.
			s.kind.budget.Rouse()
			if line := s.lines[key]; line != nil {
				line.Wake(1)
			}
		}
	}
	return created, err
}

func (s *shard[M, R]) awaitKey(ctx context.Context, key string) error {
	line := s.lines[key]
	if line == nil {
		if s.lines == nil {
			s.lines = map[string]*mailbox.Line{}
		}
		line = new(mailbox.Line)
		s.lines[key] = line
	}
	err := line.Wait(ctx, &s.mu)
	if line.Len() == 0 && s.lines[key] == line {
		delete(s.lines, key)
	}
	return err
}
