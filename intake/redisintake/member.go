package redisintake

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/host"
)

const (
	// longestBeat bounds how long a stream that has been given up goes without a reader.
	longestBeat = 250 * time.Millisecond
	// farewellTimeout bounds giving up a lease or a membership. Both run out anyway.
	farewellTimeout = time.Second
)

// member keeps this process's share of the streams. The roll of members only sizes the shares:
// it is the leases that keep two readers off one stream.
type member struct {
	*source
	feed  *intake.Feed
	id    string
	roll  string // the key of the members that read the same streams
	terms []int  // how many each stream has had here
	wg    sync.WaitGroup
}

func newMember(s *source, feed *intake.Feed) *member {
	sorted := slices.Sorted(slices.Values(s.streams))
	roll := fmt.Sprintf("%smembers:%08x", keyPrefix(sorted[0], s.group), crc32.ChecksumIEEE([]byte(strings.Join(sorted, "\x00"))))
	return &member{source: s, feed: feed, id: rand.Text(), roll: roll, terms: make([]int, len(sorted))}
}

func (m *member) serve(ctx context.Context) {
	beat := time.NewTicker(min(m.lease/10, longestBeat))
	defer beat.Stop()
	for failing := false; ctx.Err() == nil; {
		err := m.balance(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			m.logger.Warn("streams cannot be taken up, and will be tried again", "error", err)
		} else if err == nil && failing {
			m.logger.Info("streams can be taken up again")
		}
		failing = err != nil
		select {
		case <-beat.C:
		case <-ctx.Done():
		}
	}
	m.farewell("leave the group", m.leave)
	m.wg.Wait()
}

// share returns how many streams fall to the member of that rank.
func share(streams, members, rank int) int { return (streams + members - 1 - rank) / members }

// balance answers the roll, and gives up or takes streams until it has its share.
func (m *member) balance(ctx context.Context) error {
	members, err := answerRoll.Run(ctx, m.client, []string{m.roll}, m.id, m.lease.Milliseconds()).StringSlice()
	if err != nil {
		return err
	}
	if host.Gate(m.root).Stopping() {
		return nil // a stop finishes what it has, and takes no more
	}
	slices.Sort(members)
	wanted := share(len(m.streams), len(members), slices.Index(members, m.id))
	for i := range m.readers {
		if r := m.readers[i].Load(); r != nil && r.lease.valid() {
			if wanted--; wanted < 0 {
				r.lease.endTerm()
			}
		}
	}
	var errs []error
	for i := 0; i < len(m.readers) && wanted > 0 && ctx.Err() == nil; i++ {
		if m.readers[i].Load() != nil {
			continue
		}
		if taken, err := m.take(ctx, i); taken {
			wanted--
		} else if err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (m *member) take(ctx context.Context, i int) (bool, error) {
	// The token changes only after a term, so a lease whose grant was lost is ours at the next try.
	l := newLease(m.source, m.streams[i], fmt.Sprint(m.id, "-", m.terms[i]))
	if granted, err := l.acquire(ctx); !granted {
		return false, err
	}
	m.terms[i]++
	r := newReader(l)
	m.readers[i].Store(r)
	m.wg.Go(func() {
		defer m.readers[i].Store(nil)
		l.keep(m.feed.Settling(), func() { m.feed.Consume(l.term, r.name, r) })
		r.awaitAhead()
		m.farewell("give up the lease on "+l.stream, l.release)
	})
	return true, nil
}

func (m *member) leave(ctx context.Context) error {
	if err := leaveRoll.Run(ctx, m.client, []string{m.roll}, m.id).Err(); err != nil {
		return fmt.Errorf("run a script on the key %s: %w", m.roll, err)
	}
	return nil
}

func (m *member) farewell(doing string, say func(context.Context) error) {
	ctx, cancel := context.WithTimeout(m.feed.Settling(), farewellTimeout)
	defer cancel()
	if err := say(ctx); err != nil {
		m.logger.Warn("a successor will have to wait for the lease to run out", "doing", doing, "error", err)
	}
}
