package redisintake

import (
	"context"
	"slices"
	"time"

	"github.com/lull-go/lull/intake"
)

const (
	firstCount = 16   // entries to ask for while their size is unknown
	maxCount   = 1024 // entries to a read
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
	caughtUp  bool       // nothing is pending beyond the cursor
	behind    bool       // the last read of new entries was a full one
	ahead     chan reply // of the read that is under way, or nil

	count     int      // the most entries to ask for
	fetched   int64    // numbers the records, for Settle to sort by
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
	count, err := r.fill(ctx, room)
	if err != nil {
		r.awaitAhead()
		r.passValid, r.caughtUp, r.behind = false, false, false
		return nil, err
	}
	p := &r.page
	entries := len(p.records) + len(p.trimmed)
	if entries > 0 {
		r.cursor, r.count, r.entrySize = p.last, min(4*r.count, maxCount), p.bytes/entries
	}
	r.behind = r.caughtUp && entries == maxCount
	switch {
	case !r.caughtUp:
		r.caughtUp = entries < count
	case entries < count:
		r.lease.lag.Store(0)
	case r.Lag() > 0:
		r.lease.lag.Store(max(r.Lag()-int64(entries), 0))
	}
	for i := range p.records {
		r.fetched++
		p.records[i].Offset = r.fetched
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

func (r *reader) reportTrimmed(ids []string) {
	if len(ids) > 0 {
		r.logger.Error("entries were trimmed or deleted while pending, and cannot be delivered",
			"stream", r.lease.stream, "count", len(ids), "first", ids[0], "last", ids[len(ids)-1])
	}
}
