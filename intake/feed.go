package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/supervisor"
)

// Feed is a source's side of its intake.
type Feed struct{ in *Intake }

// Patient returns a context that only a force ends. It bounds what a source may finish after the
// context of its call has ended, such as an open long poll.
func (f *Feed) Patient() context.Context { return f.in.patient }

// Settling returns a context that lasts until the intake has no more time, even after a force. It
// bounds a source's farewells, such as leaving its group.
func (f *Feed) Settling() context.Context { return f.in.settling }

// Consume reads one part of the source for one term, which lasts until ctx ends or the reader
// returns [ErrTermOver]. Parts are consumed concurrently.
//
// When the term ends, no queued record of it starts. Running ones get [Config.DrainTimeout] to
// finish, and then everything is settled and Consume returns. A later result is ignored.
func (f *Feed) Consume(ctx context.Context, name string, reader Reader) {
	in := f.in
	t := newTerm(ctx, in, name, reader)
	defer t.end()
	defer context.AfterFunc(in.serving, t.end)()
	in.setTerms(func(terms []*term) []*term { return append(terms, t) })
	defer in.setTerms(func(terms []*term) []*term { return slices.DeleteFunc(terms, func(o *term) bool { return o == t }) })

	settling := within(in.settling)
	defer settling.end()
	settled := make(chan error, 1)
	go func() { settled <- t.settleAll(settling) }()

	t.fetchAll()
	<-t.Done()
	t.drain()
	defer time.AfterFunc(in.cfg.DrainTimeout, settling.end).Stop()
	if err := <-settled; err != nil {
		err = fmt.Errorf("intake %s: %s will deliver finished records again: %w", in.traits.Name, name, err)
		if in.gate.Stopping() {
			in.root.Fail(err) // the stop goes on in order, but is not clean
		} else {
			in.logger.Warn("acknowledgements were lost", "error", err)
		}
	}
}

func (in *Intake) setTerms(change func([]*term) []*term) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.terms = change(in.terms)
	in.parts.Store(int64(len(in.terms)))
	for _, t := range in.terms {
		nudge(t.freed) // its share of the bytes has changed
	}
}

// fetchAll hands records over as demand allows, until the term ends or the source is suspended.
func (t *term) fetchAll() {
	ctx := within(t.in.fetching)
	defer ctx.end()
	defer context.AfterFunc(t, ctx.end)()
	trouble := outage{in: t.in, doing: "fetch from " + t.name}
	defer trouble.forget()

	var fetched []Record
	for room := t.awaitRoom(ctx); ctx.Err() == nil; room = t.awaitRoom(ctx) {
		if len(fetched) > 0 {
			fetched = fetched[t.handOver(fetched, room):]
			continue
		}
		if t.in.copiesOnly.Load() && !t.in.route.shortcut.AwaitCopy(ctx) {
			break
		}
		err := guard.Call(func() (err error) {
			fetched, err = t.fetch(ctx, room)
			return err
		})
		switch {
		case errors.Is(err, ErrTermOver):
			t.end()
			ctx.end()
		case err == nil:
			trouble.over()
			t.in.unserved.over()
		case ctx.Err() == nil:
			trouble.wait(ctx, err)
		}
	}
	t.turnAway(fetched)
}

// handOver delivers the records that fit, at least one, and returns how many.
func (t *term) handOver(records []Record, room Room) int {
	t.outgoing = t.outgoing[:0]
	for i := 0; i < len(records) && i < room.Records && room.Bytes > 0; i++ {
		d, sender := t.in.route.wrap()
		d.Record, d.term, d.bytes = records[i], t, records[i].size()
		room.Bytes -= d.bytes
		t.outgoing = append(t.outgoing, outgoing{d, sender})
	}
	t.admit(t.outgoing)
	for _, o := range t.outgoing {
		if err := t.send(o); err != nil {
			t.refused(o.delivery, err)
		}
	}
	clear(t.outgoing)
	return len(t.outgoing)
}

func (t *term) send(o outgoing) error {
	if shortcut := t.in.route.shortcut; shortcut != nil {
		if chain := shortcut.Arrived(&o.Record); t.in.copiesOnly.Load() {
			if o.Chain = chain; chain == nil {
				return supervisor.ErrStopping
			}
		}
	}
	ctx := traceparent.Into(cmp.Or(o.Chain, context.Background()), o.Header(traceparent.Header))
	if !t.in.traits.Unsuspended { // one that carries this process's own work begins no trace
		ctx = t.in.telemetry.Arrive(ctx)
	}
	return o.send(ctx, cmp.Or(o.seat, o.Key))
}

// refused hands back a record that the target would not take. Only a stop has a reason to refuse
// one; otherwise nothing more may start, or it would overtake that record.
func (t *term) refused(d *delivery, err error) {
	if !errors.Is(err, supervisor.ErrStopping) && t.in.fetching.Err() == nil {
		t.in.fetching.end()
		t.end()
		t.in.root.Fail(fmt.Errorf("intake %s: its target refused %s: %w", t.in.traits.Name, d.Source(), err))
	}
	t.countRefused(1)
	d.Close(actors.HandedBack)
}

type outgoing struct {
	*delivery
	parcelSender
}

func (t *term) countRefused(records int) {
	if t.in.traits.Durable {
		t.in.gate.Count(admission.Ends{HandedBack: records})
	} else if records > 0 && t.in.gate.Stopping() {
		t.in.gate.Count(admission.Ends{Lost: records})
		t.reportLoss()
	}
}

// settleAll tells the reader of ended records until the term has been drained. Its error means
// that finished records were left unacknowledged.
func (t *term) settleAll(ctx context.Context) error {
	trouble := outage{in: t.in, doing: "acknowledge to " + t.name}
	defer trouble.forget()
	var batch Batch
	for {
		taken, last := t.awaitEnded(&batch)
		offered := batch
		for batch.size() > 0 {
			err := guard.Call(func() error { return t.settle(ctx, &batch) })
			switch {
			case err == nil:
				trouble.over()
				batch = Batch{}
			case errors.Is(err, ErrTermOver) || ctx.Err() != nil:
				t.end()
				if t.awaitDrained(&batch); len(batch.Done) == 0 {
					return nil
				}
				return fmt.Errorf("%d were not acknowledged: %w", len(batch.Done), err)
			default:
				trouble.wait(ctx, err)
			}
		}
		t.in.telemetry.Settled(len(offered.Done), len(offered.Back)+len(offered.Interrupted))
		batch = Batch{emptied(offered.Done), emptied(offered.Back), emptied(offered.Interrupted)}
		if t.release(taken); last {
			return nil
		}
	}
}

func emptied(records []*Record) []*Record {
	clear(records)
	return records[:0]
}
