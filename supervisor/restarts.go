package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/supervisor/policy"
)

// ward is a worker as its group's loop knows it. It is running, due to start, or neither.
type ward struct {
	Worker
	life    *life
	due     time.Time
	history policy.History
}

// life is one call of a worker's Run.
type life struct {
	began  time.Time
	cancel context.CancelFunc
	ended  chan struct{}
	err    error // a failure, once ended
}

// run supervises the group's children until ctx ends or a failure is escalated.
func (g *Group) run(ctx context.Context) error {
	wards := make([]ward, len(g.workers))
	for i, w := range g.workers {
		wards[i] = ward{Worker: w, due: time.Now()}
	}
	defer g.halt(wards)
	changed := make(chan struct{}, 1)
	for {
		var alarm <-chan time.Time
		if next := g.startDue(wards, changed); !next.IsZero() {
			alarm = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-alarm:
		case <-changed:
		}
		for i := range wards {
			if l := wards[i].life; l != nil && closed(l.ended) {
				if err := g.review(wards, i); err != nil {
					return err
				}
			}
		}
	}
}

// startDue starts the children whose time has come, and returns when the next one's does.
func (g *Group) startDue(wards []ward, changed chan<- struct{}) (next time.Time) {
	for i := range wards {
		switch w := &wards[i]; {
		case w.due.IsZero():
		case g.top.until[w.Until].Err() != nil:
			w.due = time.Time{}
		case time.Until(w.due) <= 0:
			w.due, w.life = time.Time{}, g.launch(w.Worker, changed)
		case next.IsZero() || w.due.Before(next):
			next = w.due
		}
	}
	return next
}

func (g *Group) launch(w Worker, changed chan<- struct{}) *life {
	ctx, cancel := context.WithCancel(g.top.until[w.Until])
	l := &life{began: time.Now(), cancel: cancel, ended: make(chan struct{})}
	name := g.name + "/" + w.Name
	g.top.note(name, +1)
	go func() {
		err := guard.Call(func() error { return w.Run(ctx) })
		guard.LogPanic(g.root.Logger(), err, "a worker panicked", "worker", name)
		// A worker that the stop has refused or cancelled has not failed.
		if ctx.Err() == nil && (!g.root.gate.Stopping() || !errors.Is(err, ErrStopping)) {
			l.err = err
		}
		cancel()
		g.top.note(name, -1)
		close(l.ended)
		select {
		case changed <- struct{}{}:
		default:
		}
	}()
	return l
}

// review deals with a child that has returned. Its error is an escalation.
func (g *Group) review(wards []ward, i int) error {
	w := &wards[i]
	l := w.life
	if w.life = nil; l.err == nil {
		return nil
	}
	var d policy.Decision
	failure := policy.Failure{Err: l.err, At: time.Now(), Chance: rand.Float64()}
	w.history, d = g.cfg.Policy.DecideChild(w.history, failure, time.Since(l.began))
	level := slog.LevelWarn
	if w.history.Failures > 1 && d.Directive != policy.Escalate && d.Directive != policy.Skip {
		level = slog.LevelDebug
	}
	g.root.Logger().Log(context.Background(), level, "a worker failed", "worker", g.name+"/"+w.Name, "error", l.err, "directive", d.Directive)
	g.root.Publish(Event{Type: Decided, Component: g.name, Key: w.Name, Err: l.err, Decision: d, Attempts: w.history.Attempts})

	switch d.Directive {
	case policy.Escalate:
		return fmt.Errorf("%s escalated a failure of %s: %w", g.name, w.Name, l.err)
	case policy.Skip:
		return nil
	default:
	}
	from, to := g.cfg.Strategy.Affected(i, len(wards))
	due := failure.At.Add(d.Delay)
	for j := from; j < to; j++ {
		if other := &wards[j]; (j == i || other.life != nil || !other.due.IsZero()) && other.due.Before(due) {
			other.due = due
		}
	}
	g.halt(wards[from:to])
	return nil
}

// halt stops children in reverse, and waits for each, so that no child ever runs twice at once.
func (*Group) halt(wards []ward) {
	for i, w := range slices.Backward(wards) {
		if w.life != nil {
			w.life.cancel()
			<-w.life.ended
			wards[i].life = nil
		}
	}
}
