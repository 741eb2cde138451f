package redisintake

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/redisclient"
)

const (
	firstCount = 16   // entries to ask for while their size is unknown
	maxCount   = 1024 // entries to a read
	maxAcks    = 4096 // ids to a script, whose stack holds 8,000
)

// reader reads one stream for one term. Only Fetch changes its fields.
type reader struct {
	*source
	lease *lease
	name  string
	page  page

	// cursor is the last entry fetched. Entries that are pending beyond it were left by an earlier
	// term or by a read whose reply was lost, and come before any new ones.
	cursor    string
	passValid bool
	caughtUp  bool // nothing is pending beyond the cursor

	count     int      // the most entries to ask for
	entrySize int      // their mean size in the last read
	trimmed   []string // reported, and still to be acknowledged

	trimChecked time.Time
}

func newReader(l *lease) *reader {
	name := "redis " + l.stream
	return &reader{source: l.source, lease: l, name: name, page: page{stream: name}, cursor: "0", count: firstCount, entrySize: 1}
}

func (r *reader) Holds(*intake.Record) bool { return r.lease.valid() }
func (r *reader) Lag() int64                { return r.lease.lag.Load() }

func (r *reader) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	if !r.lease.valid() {
		return nil, intake.ErrTermOver
	}
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	count := max(min(r.count, room.Records, room.Bytes/r.entrySize), 1)
	if err := r.read(ctx, count); err != nil {
		r.passValid, r.caughtUp = false, false
		return nil, err
	}
	p := &r.page
	entries := len(p.records) + len(p.trimmed)
	if entries > 0 {
		r.cursor, r.count, r.entrySize = p.last, min(4*r.count, maxCount), p.bytes/entries
	}
	switch {
	case !r.caughtUp:
		r.caughtUp = entries < count
	case entries < count:
		r.lease.lag.Store(0)
	case r.Lag() > 0:
		r.lease.lag.Store(max(r.Lag()-int64(entries), 0))
	}
	r.reportTrimmed(p.trimmed)
	r.trimmed = slices.Clone(p.trimmed)
	return p.records, nil
}

// prepare does what must come before the next read.
func (r *reader) prepare(ctx context.Context) error {
	if err := r.lease.adopt(ctx, r.reportTrimmed); err != nil {
		return err
	}
	if err := r.reportTrimmedUnread(ctx); err != nil {
		return err
	}
	if len(r.trimmed) > 0 {
		if err := r.acknowledge(ctx, len(r.trimmed), func(i int) *string { return &r.trimmed[i] }); err != nil {
			return err
		}
		r.trimmed = nil
	}
	if r.passValid {
		return nil
	}
	err := r.lease.replacePass(ctx)
	r.passValid = err == nil
	return err
}

// read fills the page: with pending entries until it has caught up, and then with new ones.
func (r *reader) read(ctx context.Context, count int) error {
	pass := r.lease.pass(0)
	args := []any{"xreadgroup", "group", r.group, consumer, "count", count}
	if r.caughtUp {
		args = append(args, "block", r.block.Milliseconds(), "streams", pass, r.lease.stream, ">", ">")
		defer r.interruptWith(ctx, pass)()
	} else {
		args = append(args, "streams", pass, r.lease.stream, r.cursor, r.cursor)
	}
	cmd := redis.NewRawCmd(ctx, args...)
	cmd.SetFirstKeyPos(int8(len(args) - 4))
	if err := r.client.Process(ctx, redisclient.Once(cmd)); err != nil && !errors.Is(err, redis.Nil) {
		return err
	}
	return r.page.parse(cmd.Val())
}

// interruptWith ends a waiting read when ctx ends, which go-redis would not, by deleting its pass.
func (r *reader) interruptWith(ctx context.Context, pass string) (stop func()) {
	deleted := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer close(deleted)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
		defer cancel()
		r.client.Del(ctx, pass) // if this fails, the read still ends by itself
	})
	return func() {
		if !prevent() {
			<-deleted
		}
	}
}

func (r *reader) reportTrimmed(ids []string) {
	if len(ids) > 0 {
		r.logger.Error("entries were trimmed or deleted while pending, and cannot be delivered",
			"stream", r.lease.stream, "count", len(ids), "first", ids[0], "last", ids[len(ids)-1])
	}
}

// Settle acknowledges what is done. The rest stays pending, for the next term.
func (r *reader) Settle(ctx context.Context, batch *intake.Batch) error {
	// Redis keeps pending ids in a radix tree, and removes them twice as fast in rising runs.
	slices.SortFunc(batch.Done, func(a, b *intake.Record) int { return strings.Compare(a.Ref, b.Ref) })
	for len(batch.Done) > 0 {
		done := batch.Done[:min(len(batch.Done), maxAcks)]
		if err := r.acknowledge(ctx, len(done), func(i int) *string { return &done[i].Ref }); err != nil {
			return err
		}
		batch.Done = batch.Done[len(done):]
	}
	return nil
}

// acknowledge takes pointers because they become arguments without an allocation.
func (r *reader) acknowledge(ctx context.Context, count int, id func(int) *string) error {
	args := r.lease.arguments(count)
	for i := range count {
		args = append(args, id(i))
	}
	return termError(acknowledge.Run(ctx, r.client, r.lease.keys(), args...).Err())
}
