package intake

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/shutdown"
)

// term is the ledger of one part of a source while this process owns it. A record goes from the
// list of open deliveries to the batch of ended ones, and takes up demand until it is settled.
type term struct {
	scope
	in       *Intake
	name     string
	reader   Reader
	holder   interface{ Holds(*Record) bool } // the reader, or nil
	outgoing []outgoing                       // fetchAll's own

	// Each wakes one goroutine to look at the state again.
	freed, ended, idle chan struct{}

	mu        sync.Mutex
	open      *delivery
	running   int
	held      Room // the demand in use
	endedRoom Room // the part of it that is in batch
	batch     Batch
	drained   bool
	broken    map[string]bool // keys with a record that the stop has handed back
	freeSeats []string
}

// delivery is a record on its way through a mailbox.
type delivery struct {
	Record
	term       *term
	bytes      int
	seat       string // the actor's key, if the record's own will not do
	prev, next *delivery
	running    bool
	closed     bool
}

func newTerm(ctx context.Context, in *Intake, name string, reader Reader) *term {
	t := &term{
		scope: within(ctx), in: in, name: name, reader: reader,
		freed: make(chan struct{}, 1), ended: make(chan struct{}, 1), idle: make(chan struct{}, 1),
	}
	t.holder, _ = reader.(interface{ Holds(*Record) bool })
	return t
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (t *term) limit() Room {
	return Room{t.in.cfg.MaxRecords, max(t.in.cfg.MaxBytes/int(max(t.in.parts.Load(), 1)), 1)}
}

func (t *term) room() Room {
	limit := t.limit()
	t.mu.Lock()
	defer t.mu.Unlock()
	return Room{max(limit.Records-t.held.Records, 0), max(limit.Bytes-t.held.Bytes, 0)}
}

func (t *term) awaitRoom(ctx context.Context) Room {
	for ctx.Err() == nil {
		if room := t.room(); room.Records > 0 && room.Bytes > 0 {
			return room
		}
		select {
		case <-t.freed:
		case <-ctx.Done():
		}
	}
	return Room{}
}

func (t *term) status() Part {
	part := Part{Name: t.name, Room: t.room(), Lag: -1}
	part.Held = t.in.cfg.MaxRecords - part.Room.Records
	if lagger, ok := t.reader.(interface{ Lag() int64 }); ok {
		part.Lag = lagger.Lag()
	}
	return part
}

func (t *term) admit(deliveries []outgoing) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range deliveries {
		d := o.delivery
		if d.next = t.open; d.next != nil {
			d.next.prev = d
		}
		t.open = d
		t.held.Records++
		t.held.Bytes += d.bytes
		if actors.CheckKey(d.Key) != nil {
			d.seat = t.takeSeat()
		}
	}
}

// seatsMade keeps apart the seats of all terms, since any two may feed one kind.
var seatsMade atomic.Uint64

// takeSeat returns a key that no other open delivery has, so a record with no key waits for none.
func (t *term) takeSeat() string {
	if last := len(t.freeSeats) - 1; last >= 0 {
		seat := t.freeSeats[last]
		t.freeSeats = t.freeSeats[:last]
		return seat
	}
	return newSeat(t.name)
}

func newSeat(name string) string {
	const longest = actors.MaxKeyLength / 2
	return "\x00" + name[:min(len(name), longest)] + "#" + strconv.FormatUint(seatsMade.Add(1), 10)
}

// turnAway ends records that were fetched and never handed over.
func (t *term) turnAway(records []Record) {
	t.countRefused(len(records))
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range records {
		t.batch.Back = append(t.batch.Back, &r)
	}
	nudge(t.ended)
}

// begin reports whether a delivery may start an attempt, and if so counts it as running.
func (t *term) begin(d *delivery) bool {
	in := t.in
	if t.Err() != nil || in.lastCall.Load() && in.traits.Durable && d.Chain == nil || t.holder != nil && !t.holder.Holds(&d.Record) {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if d.closed || len(t.broken) > 0 && t.broken[d.Key] {
		return false
	}
	d.running = true
	t.running++
	return true
}

func (d *delivery) Origin() actors.Origin { return d.origin(d.term.in.traits.Name) }
func (d *delivery) Durable() bool         { return d.term.in.traits.Durable }

func (d *delivery) Close(fate actors.Fate) {
	t := d.term
	t.mu.Lock()
	defer t.mu.Unlock()
	t.close(d, fate)
}

func (t *term) close(d *delivery, fate actors.Fate) {
	if d.closed {
		return
	}
	wasRunning := d.running
	if d.running = false; wasRunning {
		if t.running--; t.running == 0 && t.Err() != nil {
			nudge(t.idle)
		}
	}
	if fate == actors.Deferred {
		return
	}
	if shortcut := t.in.route.shortcut; shortcut != nil {
		if shortcut.Taken(&d.Record) {
			fate = actors.Acknowledged
		}
		shortcut.Ended(&d.Record, fate)
	}
	switch {
	case fate == actors.Acknowledged:
		t.batch.Done = append(t.batch.Done, &d.Record)
	case wasRunning:
		t.batch.Interrupted = append(t.batch.Interrupted, &d.Record)
	default:
		t.batch.Back = append(t.batch.Back, &d.Record)
	}
	if fate == actors.HandedBack && d.seat == "" && t.in.traits.Durable && t.in.gate.Stopping() {
		if t.broken == nil {
			t.broken = map[string]bool{}
		}
		t.broken[d.Key] = true // or its later records would overtake it
	}
	if fate == actors.Acknowledged && d.seat != "" { // any other may still be taken, or refused
		t.freeSeats = append(t.freeSeats, d.seat)
	}
	t.unlink(d)

	t.endedRoom.Records++
	t.endedRoom.Bytes += d.bytes
	if t.endedRoom.Records == 1 || t.pressing() {
		nudge(t.ended)
	}
}

func (t *term) unlink(d *delivery) {
	if d.prev != nil {
		d.prev.next = d.next
	} else {
		t.open = d.next
	}
	if d.next != nil {
		d.next.prev = d.prev
	}
	d.prev, d.next, d.closed = nil, nil, true
}

// pressing reports whether the ended records should be settled without lingering.
func (t *term) pressing() bool {
	return t.drained || t.endedRoom.Records*4 >= t.in.cfg.MaxRecords || t.endedRoom.Bytes*4*int(t.in.parts.Load()) >= t.in.cfg.MaxBytes
}

// awaitEnded swaps an empty batch for the next one. It returns the demand that this takes up, and
// whether it is the last.
func (t *term) awaitEnded(batch *Batch) (taken Room, last bool) {
	var linger <-chan time.Time
	for lingered := t.in.traits.Linger == 0; ; {
		t.mu.Lock()
		waiting := t.batch.size() > 0
		if t.drained || waiting && (lingered || t.pressing()) {
			defer t.mu.Unlock()
			*batch, t.batch = t.batch, *batch
			taken, t.endedRoom = t.endedRoom, Room{}
			return taken, t.drained
		}
		t.mu.Unlock()
		if waiting && linger == nil {
			linger = time.After(t.in.traits.Linger)
		}
		select {
		case <-t.ended:
		case <-linger:
			lingered = true
		}
	}
}

// awaitDrained adds to a batch that can no longer be settled whatever else finishes in the term.
func (t *term) awaitDrained(batch *Batch) {
	for last := false; !last; {
		var more Batch
		_, last = t.awaitEnded(&more)
		batch.Done = append(batch.Done, more.Done...)
	}
}

func (t *term) release(settled Room) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held.Records -= settled.Records
	t.held.Bytes -= settled.Bytes
	nudge(t.freed)
}

// drain waits for the running records of a term that has ended, and then ends all that are left.
func (t *term) drain() {
	patience, cancel := context.WithTimeout(t.in.patient, t.in.cfg.DrainTimeout)
	defer cancel()
	if shortcut := t.in.route.shortcut; shortcut != nil {
		shortcut.TermOver(patience)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.running > 0 && patience.Err() == nil {
		t.mu.Unlock()
		select {
		case <-t.idle:
		case <-patience.Done():
		}
		t.mu.Lock()
	}
	for t.open != nil {
		t.close(t.open, actors.HandedBack)
	}
	t.drained = true
	nudge(t.ended)
}

func (t *term) reportLoss() {
	t.in.root.Abandon(shutdown.Unfinished{
		Part: shutdown.Component, Name: "intake " + t.in.traits.Name, Reason: "the stop refused records that its source cannot keep",
	})
}
