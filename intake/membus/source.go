package membus

import (
	"context"
	"fmt"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/shutdown"
)

// claim is a record's lease and its room in the bus.
type claim struct {
	context.Context
	release func()
	bytes   int
}

// source is the bus as its intake sees it.
type source struct {
	*Bus
	fetched []intake.Record
}

func (s *source) Traits() intake.Traits    { return intake.Traits{Name: s.name, System: "memory"} }
func (*source) Open(context.Context) error { return nil }

func (s *source) Serve(ctx context.Context, feed *intake.Feed) error {
	feed.Consume(ctx, s.name, s)
	return nil
}

func (s *source) Fetch(ctx context.Context, _ intake.Room) ([]intake.Record, error) {
	clear(s.fetched)
	select {
	case <-s.arrived:
	case <-ctx.Done():
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fetched, s.queue = s.queue, s.fetched[:0]
	return s.fetched, nil
}

func (s *source) Settle(_ context.Context, batch *intake.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, records := range [][]*intake.Record{batch.Done, batch.Back, batch.Interrupted} {
		for _, r := range records {
			s.free(r)
		}
	}
	s.wakeNext()
	return nil
}

func (b *Bus) free(r *intake.Record) {
	c := r.Chain.(*claim)
	c.release()
	b.held.Records--
	b.held.Bytes -= c.bytes
	*c = claim{} // or each message of a long chain would keep all the earlier ones in memory
}

// close refuses all further messages, and reports those that the intake never took.
func (b *Bus) close(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if lost := len(b.queue); lost > 0 {
		host.Gate(b.root).Count(admission.Ends{Lost: lost})
		b.root.Abandon(shutdown.Unfinished{Part: shutdown.Component, Name: b.name, Reason: fmt.Sprintf("%d messages not delivered", lost)})
	}
	for i := range b.queue {
		b.free(&b.queue[i])
	}
	b.queue, b.closed = nil, true
	b.wakeNext()
	return nil
}
