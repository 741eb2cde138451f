package actors

import (
	"context"
	"errors"
	"fmt"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// The errors of an operator's actions.
var (
	// ErrNotStuck refuses an action on a key whose head message is not waiting after a failure.
	ErrNotStuck = errors.New("the key is not backing off, parked or held")
	// ErrNoSink refuses to dead-letter for a kind that has no [Config.DeadLetters].
	ErrNoSink = errors.New("the kind has no dead-letter sink")
)

// Controls is what an operator can see of, and do to, a kind of any type. Every [Kind] has them.
type Controls interface {
	Name() string
	Stats() Stats
	Stuck(limit int) []Stuck
	Hottest(limit int) []Hot
	Retry(key string) error
	DeadLetter(ctx context.Context, key string) error
	DeadLetters() DeadLetterSink
	Resend(ctx context.Context, letter DeadLetter) error
	Redrive(ctx context.Context, ref string) error
}

// Kinds returns the controls of a runtime's kinds, those of aggregates and subscriptions included.
func Kinds(root *supervisor.Root) []Controls { return host.Registered[Controls](root) }

// DeadLetters returns the kind's sink, or nil.
func (k *Kind[M, R]) DeadLetters() DeadLetterSink { return k.cfg.DeadLetters }

// Retry gives the message at the head of a stuck key its next attempt now.
func (k *Kind[M, R]) Retry(key string) error { return k.intervene(key, nil) }

// DeadLetter stores the message at the head of a stuck key in the sink, acknowledges it, and lets
// the key go on. If ctx ends first that may still happen.
func (k *Kind[M, R]) DeadLetter(ctx context.Context, key string) error {
	if k.cfg.DeadLetters == nil {
		return fmt.Errorf("%s: %w", k.name, ErrNoSink)
	}
	buried := make(chan error, 1)
	if err := k.intervene(key, buried); err != nil {
		return err
	}
	select {
	case err := <-buried:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-k.ctx.Done():
		return supervisor.ErrStopping
	}
}

func (k *Kind[M, R]) intervene(key string, buried chan<- error) error {
	s, hash := k.locate(key)
	s.mu.Lock()
	defer s.unlock()
	c := s.table.get(hash, key)
	t := s.troubled[c]
	if t == nil || c.state != waiting {
		return fmt.Errorf("%s %q: %w", k.name, key, ErrNotStuck)
	}
	t.probe, t.buried = true, buried
	s.resume(c, t)
	return nil
}

// buryOnRequest is the turn in which an operator's DeadLetter is carried out.
func (w *worker[M, R]) buryOnRequest(c *cell[M, R], e *envelope[M, R], past trouble) {
	if _, _, declined := open(c, e); errors.Is(declined, ErrWithdrawn) {
		w.consume(e, false)
		past.buried <- fmt.Errorf("%s %q: %w", w.kind.name, c.key, ErrWithdrawn)
		return
	}
	cause := past.err
	if cause == nil {
		cause = errors.New("it was held, and an operator dead-lettered it")
	}
	err := w.bury(c, e, cause, past.history)
	if err == nil {
		var none R
		e.ticket.finish(none, nil)
		w.consume(e, true)
		w.kind.publish(supervisor.Event{
			Type: supervisor.Decided, Key: c.key, Err: cause, Attempts: past.history.Attempts,
			Decision: policy.Decision{Directive: policy.DeadLetter},
		})
	} else {
		e.ticket.requeue()
		w.setback = &setback{history: past.history, err: past.err, delay: w.kind.cfg.Policy.Backoff.Max, endless: true}
	}
	past.buried <- err
}
