package redisintake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/pause"
)

// lease is the right to read one stream for one term. Redis holds it as a key with the token in
// it, which scripts check.
//
// A script cannot wait for entries, so reads show a pass instead: an empty stream, named after the
// token, that expires with the lease. Every XREADGROUP names it beside the real stream. Once the
// pass is gone Redis refuses the whole command, even one that is already waiting.
type lease struct {
	source                *source
	stream, prefix, token string

	term    context.Context // set by acquire
	endTerm context.CancelFunc

	born    time.Time
	expires atomic.Int64 // time since born; never later than Redis has it
	passes  atomic.Int64 // how many have been issued
	adopted atomic.Bool  // whether the term has taken over what others left pending
	lag     atomic.Int64
}

func newLease(s *source, stream, token string) *lease {
	l := &lease{source: s, stream: stream, prefix: keyPrefix(stream, s.group), token: token, born: time.Now()}
	l.lag.Store(-1)
	return l
}

func (l *lease) pass(ahead int64) string {
	return l.prefix + "pass:" + l.token + ":" + strconv.FormatInt(l.passes.Load()+ahead, 10)
}

// arguments returns what every script on a lease takes.
func (l *lease) arguments() []any {
	s := l.source
	return []any{s.group, l.token, s.lease.Milliseconds(), s.minIdle.Milliseconds()}
}

func (l *lease) key() string    { return l.prefix + "lease" }
func (l *lease) keys() []string { return []string{l.stream, l.key(), l.pass(0), l.pass(1)} }

func (l *lease) run(ctx context.Context, script *redis.Script) *redis.Cmd {
	return script.Run(ctx, l.source.client, l.keys(), l.arguments()...)
}

// transact runs a command only if the lease is ours. Unlike a script, it also fails if a renewal
// comes between, or Redis is out of memory.
func (l *lease) transact(ctx context.Context, command []any) error {
	return l.source.client.Watch(ctx, func(tx *redis.Tx) error {
		if holder, err := tx.Get(ctx, l.key()).Result(); holder != l.token {
			return cmp.Or(err, intake.ErrTermOver)
		}
		_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.Do(ctx, command...).Err() })
		return err
	}, l.key())
}

// termError turns a script's refusal into the end of the term.
func termError(err error) error {
	if redis.HasErrorPrefix(err, notOurs) || redis.HasErrorPrefix(err, noGroup) {
		return fmt.Errorf("%w: %w", intake.ErrTermOver, err)
	}
	return err
}

// acquire tries for the lease. If it is granted, a term begins that ends with ctx at the latest.
func (l *lease) acquire(ctx context.Context) (granted bool, err error) {
	answer, err := l.run(ctx, acquire).StringSlice()
	switch {
	case redis.HasErrorPrefix(err, noGroup):
		created, err := l.source.createGroup(ctx, l.stream)
		if created {
			l.source.logger.Warn("a stream or its group was deleted: the group begins again at the oldest entry", "stream", l.stream)
		}
		return false, err
	case err != nil:
		return false, fmt.Errorf("lease the stream %s: %w", l.stream, err)
	case answer[0] == "rival":
		return false, fmt.Errorf("the consumer %q, of another program, is at work on the stream %s: stop it, or use another group", answer[1], l.stream)
	case answer[0] != "granted":
		return false, nil
	}
	l.term, l.endTerm = context.WithCancel(ctx)
	l.extend(0)
	return true, nil
}

// extend counts the lease from when it was asked for, less a tenth for clocks that run apart.
func (l *lease) extend(asked time.Duration) { l.expires.Store(int64(asked + l.source.lease*9/10)) }

func (l *lease) left() time.Duration { return time.Duration(l.expires.Load()) - time.Since(l.born) }

// valid reports whether the term goes on. Once false it stays so, or entries would overtake.
func (l *lease) valid() bool {
	if l.term.Err() == nil && l.left() <= 0 {
		l.lose("it could not be renewed in time")
	}
	return l.term.Err() == nil
}

func (l *lease) lose(why string) {
	if l.term.Err() == nil {
		l.endTerm()
		l.source.logger.Warn("the lease on a stream was lost", "stream", l.stream, "reason", why)
	}
}

// keep renews the lease while work runs, which includes the drain after the term has ended.
func (l *lease) keep(ctx context.Context, work func()) {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer l.endTerm()
	renewing.Go(func() {
		for ctx.Err() == nil {
			_ = pause.For(ctx, l.renew(ctx))
		}
	})
	work()
}

// renew returns how long to wait before the next renewal.
func (l *lease) renew(ctx context.Context) time.Duration {
	period := l.source.lease / 4
	ctx, cancel := context.WithTimeout(ctx, period)
	defer cancel()
	asked, adopted := time.Since(l.born), l.adopted.Load()
	answer, err := l.run(ctx, renew).Int64Slice()
	l.valid() // a late answer revives nothing
	if err != nil {
		if redis.HasErrorPrefix(err, notOurs) {
			l.lose("Redis no longer has it")
		}
		return min(period, longestBeat)
	}
	l.extend(asked)
	l.lag.Store(answer[0])
	if adopted && answer[1] == 1 {
		l.endTerm() // the next one begins with the deserter's entries
	}
	return period
}

// adopt takes over the entries that other programs' consumers have deserted.
func (l *lease) adopt(ctx context.Context, reportTrimmed func(ids []string)) error {
	for !l.adopted.Load() {
		trimmed, err := l.run(ctx, adopt).StringSlice()
		if errors.Is(err, redis.Nil) {
			l.adopted.Store(true)
		} else if err != nil {
			return termError(err)
		}
		reportTrimmed(trimmed)
	}
	return nil
}

// replacePass makes sure that no read sent so far can still take entries.
func (l *lease) replacePass(ctx context.Context) error {
	err := l.run(ctx, replacePass).Err()
	if err == nil {
		l.passes.Add(1)
	}
	return termError(err)
}

func (l *lease) release(ctx context.Context) error { return l.run(ctx, release).Err() }
