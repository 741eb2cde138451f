package subscription

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/resources/eventstore"
)

// claim takes the claim and renews it until release, which lets it go. Farewell bounds all but the
// first of those calls.
func (r *Run) claim(ctx, farewell context.Context) (release func(), err error) {
	if r.From, err = r.renew(ctx, Term); err != nil {
		return nil, err
	}
	r.read, r.saved, r.done = r.From, r.From, r.From
	renewing, stop := context.WithCancel(farewell)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for pause.For(renewing, Term/5) == nil {
			// Once the claim may have lapsed another runner may have come and gone, so it is over.
			if _, err := r.renew(renewing, Term); errors.Is(err, eventstore.ErrClaimed) || !r.claimed() {
				r.End()
				return
			}
		}
	})
	return func() {
		stop()
		renewer.Wait()
		if r.claimed() {
			_, _ = r.renew(farewell, 0) // if this fails, the claim lapses
		}
	}, nil
}

func (r *Run) renew(ctx context.Context, term time.Duration) (eventstore.Position, error) {
	ctx, cancel := context.WithTimeout(ctx, Term/2)
	defer cancel()
	until := time.Now().Add(term)
	at, err := r.sub.cfg.Store.Claim(ctx, r.sub.cfg.Name, r.Owner, term)
	if err == nil && r.claimed() {
		r.until.Store(&until)
	}
	return at, err
}

func (r *Run) claimed() bool {
	until := r.until.Load()
	return until == nil || time.Now().Before(*until)
}

// live reports whether the term goes on. Once false it stays so, even if a renewal comes in late.
func (r *Run) live() bool {
	if !r.claimed() {
		r.End()
	}
	return r.ctx.Err() == nil
}
