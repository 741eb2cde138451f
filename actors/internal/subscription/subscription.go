// Package subscription follows a store's log from a checkpoint, as an intake. Projections, sagas
// and the relay are built on it.
package subscription

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/internal/kinds"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

const (
	// Term is how long a claim lasts, and so how long a crashed runner's successor waits.
	Term = 5 * time.Second
	// Poll is how soon a runner sees another process's appends, or a free claim.
	Poll = 100 * time.Millisecond

	longestName = 200
)

// Config describes a subscription.
type Config struct {
	// Name is stored with the checkpoint.
	Name  string
	Store eventstore.LogStore
	// Key returns the actor key under which a stream's entries stay in order, or "" for a stream
	// that is of no interest.
	Key func(eventstore.Stream) string
	// Kinds names the kinds of aggregate that it is for. Each must be on the root, with this store.
	Kinds []string
	// Aside picks the streams whose entries are also handled under a second key, with [Item.Aside]
	// set. Neither key waits for the other, and the checkpoint waits for both.
	Aside func(eventstore.Stream) bool
	// Private makes every process run it for itself, from the start of the log, with no claim.
	Private bool
	// SavesItself is set if the handlers save the checkpoint.
	SavesItself bool
	// Appends is set if handling an entry can add to the log.
	Appends bool
	// LeavesNoGaps makes a stop finish all that has been read, backlog or not. Otherwise some keys
	// may get further than the checkpoint, and the next runner handles those entries again.
	LeavesNoGaps bool
	// ReadAhead bounds the entries that have been read and not handled. Default: an intake's.
	ReadAhead int
	// Linger is how long the checkpoint may trail the handlers.
	Linger time.Duration
	// Begin runs at the start of each term, before any entry. Its failure in start-up fails that.
	Begin func(context.Context, *Run) error
	// Invalid holds the mistakes in the caller's configuration.
	Invalid error
}

// Item is an entry on its way to a handler.
type Item struct {
	eventstore.Entry
	Run *Run
	// Wanted is false for a stream of no interest. Its handler has nothing to do.
	Wanted bool
	Aside  bool
}

// Subscription is an [intake.Source].
type Subscription struct {
	cfg      Config
	root     *supervisor.Root
	run      atomic.Pointer[Run] // the present term, or nil
	lastCall atomic.Bool
	offsets  atomic.Int64

	settled  chan struct{} // closed once it is known whether this process is the runner
	settling sync.Once
	unbegun  error // why the first term could not begin; set before settled is closed
}

// New registers a subscription, and a kind of actor with its name that handles the entries. A
// failure parks its key, so no entry is ever passed over; a handler returns [Failure]s.
func New[A actors.Actor[Item, struct{}]](root *supervisor.Root, cfg Config, spawn func(key string) A) *Subscription {
	s := &Subscription{cfg: cfg, root: root, settled: make(chan struct{})}
	if cfg.Store != nil {
		cfg.Store.OnAppend(s.appended)
	}
	handlers := actors.New(root, cfg.Name, spawn, actors.Config{MaxResident: 1 << 14, IdleTimeout: time.Minute})
	intake.New(root, s, intake.To(handlers, s.item), intake.Config{MaxRecords: cfg.ReadAhead})
	host.Telemetry(root).Subscription(cfg.Name, func(ctx context.Context) (time.Duration, bool) {
		if root.Phase() != shutdown.Running { // the store may be closed
			return 0, false
		}
		lag, err := s.Lag(ctx)
		return lag, err == nil
	})
	root.Add(supervisor.Component{
		Name:    "subscription " + cfg.Name,
		Start:   s.awaitSettled,
		Suspend: func(context.Context) error { s.appended(0); return nil },
		LastCall: func(context.Context) error {
			s.lastCall.Store(true)
			if r := s.run.Load(); r != nil {
				r.follow.close()
			}
			return nil
		},
	})
	return s
}

func (s *Subscription) stopping() bool { return host.Gate(s.root).Stopping() }

// appended has the run look at the log now.
func (s *Subscription) appended(records int) {
	r := s.run.Load()
	if r == nil {
		return
	}
	if s.stopping() {
		r.follow.owe(records)
	}
	select {
	case r.nudged <- struct{}{}:
	default:
	}
}

// Failure returns err in a form that cannot be taken for a rejection, which would be acknowledged.
func Failure(err error) error {
	if errors.Is(err, actors.ErrRejected) {
		return errors.New(err.Error())
	}
	return err
}

// StreamKey is a [Config.Key] that keeps each stream in order and no more.
func StreamKey(s eventstore.Stream) string { return fitKey(s.Kind + "/" + s.Key) }

func fitKey(key string) string { return key[:min(len(key), actors.MaxKeyLength)] }

// Traits implements [intake.Source].
func (s *Subscription) Traits() intake.Traits {
	return intake.Traits{Name: s.cfg.Name, System: "log", Durable: true, Unsuspended: true, Linger: s.cfg.Linger}
}

// Validate is called by the intake.
func (s *Subscription) Validate() error {
	var check settings.Check
	check.Add("", s.cfg.Invalid)
	check.Require(s.cfg.Store != nil, "the store is nil")
	check.Require(len(s.cfg.Name) <= longestName && utf8.ValidString(s.cfg.Name), "the name must be text of up to %d bytes", longestName)
	for _, kind := range s.cfg.Kinds {
		check.Add("", kinds.Check(s.root, kind, s.cfg.Store))
	}
	return check.Err()
}

// Open implements [intake.Source]. The log keeps everything, so there is nothing to do.
func (*Subscription) Open(context.Context) error { return nil }

// Serve implements [intake.Source]. It runs one term after another.
func (s *Subscription) Serve(ctx context.Context, feed *intake.Feed) error {
	defer s.settle(nil)
	for ctx.Err() == nil {
		err := s.serveTerm(ctx, feed)
		if s.settle(nil); err != nil && !errors.Is(err, eventstore.ErrClaimed) {
			return err
		}
		_ = pause.For(ctx, 2*Poll)
	}
	return nil
}

func (s *Subscription) serveTerm(ctx context.Context, feed *intake.Feed) error {
	if s.stopping() {
		return nil
	}
	r := newRun(ctx, s, rand.Text())
	defer close(r.over)
	defer r.End()
	if !s.cfg.Private {
		// The claim is kept up until the last checkpoint has been saved.
		release, err := r.claim(ctx, feed.Settling())
		if err != nil {
			return err
		}
		defer release()
	}
	if s.cfg.Begin != nil {
		if err := guard.Call(func() error { return s.cfg.Begin(r.ctx, r) }); err != nil {
			if !errors.Is(err, eventstore.ErrClaimed) {
				s.settle(err)
			}
			return err
		}
	}
	s.run.Store(r)
	defer s.run.Store(nil)
	defer r.follow.close()
	s.settle(nil)
	feed.Consume(r.ctx, "log", r)
	return nil
}

// awaitSettled holds start-up until the first term has begun or been refused, so that a read model
// has been reset and a stop finds the runner in place.
func (s *Subscription) awaitSettled(ctx context.Context) error {
	select {
	case <-s.settled:
		return s.unbegun
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Subscription) settle(unbegun error) {
	s.settling.Do(func() {
		s.unbegun = unbegun
		close(s.settled)
	})
}

func (s *Subscription) item(record *intake.Record) (Item, error) {
	if r := s.run.Load(); r != nil {
		if item, ok := r.item(record.Offset); ok {
			return item, nil
		}
	}
	return Item{}, policy.Unavailable(intake.ErrTermOver)
}

// Leading reports whether this process is the runner.
func (s *Subscription) Leading() bool {
	r := s.run.Load()
	return r != nil && r.live()
}
