package saga

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/internal/subscription"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/seal"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

const (
	alarmFormat = 1
	mostFiring  = 1024
	timerPoll   = time.Second
)

// alarm is the body of a stored timer: the event that set it, and its name.
type alarm struct {
	Format  int    `json:"format"`
	Key     []byte `json:"key"`
	Seq     int64  `json:"seq"`
	Version int64  `json:"version"`
	Name    []byte `json:"name"`
}

// timers is the source of a saga's due timers. Being durable, it is suspended as a stop begins.
type timers struct {
	name    string
	store   eventstore.Log
	leading func() bool
	changed chan struct{}

	mu     sync.Mutex
	firing map[string]bool // by id
}

func newTimers(root *supervisor.Root, name string, store eventstore.Log, leading func() bool, fire func(context.Context, alarm) error) *timers {
	t := &timers{name: name, store: store, leading: leading, changed: make(chan struct{}, 1), firing: map[string]bool{}}
	handle := actors.Func[alarm, struct{}](func(ctx context.Context, a alarm) (struct{}, error) {
		return struct{}{}, subscription.Failure(fire(ctx, a))
	})
	handlers := actors.New(root, name+" timers", func(string) actors.Func[alarm, struct{}] { return handle }, actors.Config{MaxResident: mostFiring})
	intake.New(root, t, intake.To(handlers, decodeAlarm), intake.Config{MaxRecords: mostFiring})
	return t
}

func decodeAlarm(r *intake.Record) (alarm, error) {
	if err := seal.Check(r.Value); err != nil {
		return alarm{}, err
	}
	a, err := intake.JSON[alarm](r)
	if a.Format > alarmFormat {
		err = fmt.Errorf("%w: the timer was %w", policy.ErrUnknownType, eventstore.ErrFormat)
	}
	return a, err
}

func (t *timers) set(ctx context.Context, id string, due time.Time, a alarm) error {
	a.Format = alarmFormat
	body, err := seal.Marshal(&a)
	if err != nil {
		return err
	}
	// The store keeps milliseconds, and a timer must not fire early.
	if err := t.store.SetTimer(ctx, t.name, eventstore.Timer{ID: id, Due: due.Add(time.Millisecond - 1), Body: body}); err != nil {
		return fmt.Errorf("set a timer: %w", err)
	}
	if time.Until(due) < timerPoll {
		select {
		case t.changed <- struct{}{}:
		default:
		}
	}
	return nil
}

func (t *timers) Traits() intake.Traits {
	return intake.Traits{Name: t.name + " timers", System: "timers", Durable: true}
}

func (*timers) Open(context.Context) error { return nil }

func (t *timers) Serve(ctx context.Context, feed *intake.Feed) error {
	feed.Consume(ctx, "timers", t)
	return nil
}

// Fetch looks only while this process runs the saga. Were two to fire a timer, its id would still
// let only one input in.
func (t *timers) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	wait := timerPoll
	if t.leading() {
		due, next, err := t.due(ctx, room.Records)
		if err != nil || len(due) > 0 {
			return due, err
		}
		wait = min(wait, next)
	}
	select {
	case <-time.After(wait):
	case <-t.changed:
	case <-ctx.Done():
	}
	return nil, nil
}

// due returns the timers that are due and not firing, and the time until the one after them.
func (t *timers) due(ctx context.Context, room int) (due []intake.Record, next time.Duration, _ error) {
	const page = 256
	stored, err := t.store.Timers(ctx, t.name, mostFiring-room+min(room, page))
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, timer := range stored {
		if next := time.Until(timer.Due); next > 0 {
			return due, next, nil
		}
		if !t.firing[timer.ID] {
			t.firing[timer.ID] = true
			var a alarm
			_ = json.Unmarshal(timer.Body, &a) // decodeAlarm reports a bad one
			due = append(due, intake.Record{Key: string(a.Key), Value: timer.Body, Time: timer.Due, Stream: "timers", Ref: timer.ID})
		}
	}
	return due, timerPoll, err
}

func (t *timers) Settle(ctx context.Context, batch *intake.Batch) error {
	for ; len(batch.Done) > 0; batch.Done = batch.Done[1:] {
		if err := t.delete(ctx, batch.Done[0].Ref); err != nil {
			return err
		}
	}
	return nil // the rest are handed back only by a stop
}

func (t *timers) delete(ctx context.Context, id string) error {
	if err := t.store.DeleteTimer(ctx, t.name, id); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.firing, id)
	return nil
}
