package redisintake

import (
	"context"
	"errors"
	"runtime"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/redisclient"
)

// reply is Redis's answer to a read of up to count entries.
type reply struct {
	raw   []byte
	count int
	err   error
}

// fill puts the next entries in the page, and returns how many it asked for. During a backlog the
// following read is under way while this page is parsed and handed over.
func (r *reader) fill(ctx context.Context, room intake.Room) (count int, _ error) {
	fit := min(room.Records, room.Bytes/r.entrySize)
	next, ok := r.awaitAhead()
	if !ok {
		next = r.read(ctx, max(min(r.count, fit), 1))
	}
	if next.err != nil {
		return 0, next.err
	}
	if r.behind && fit-next.count >= maxCount && 2*len(next.raw) <= room.Bytes {
		ahead, pass := make(chan reply, 1), r.lease.pass(0)
		go func() { ahead <- r.request(ctx, maxCount, "streams", pass, r.lease.stream, ">", ">") }()
		r.ahead = ahead
		runtime.Gosched() // or the request may wait for this goroutine's processor
	}
	return next.count, r.page.parse(next.raw)
}

// awaitAhead returns the reply to the read that is under way, if there is one. Entries in a reply
// that is dropped stay pending.
func (r *reader) awaitAhead() (_ reply, ok bool) {
	if r.ahead == nil {
		return reply{}, false
	}
	defer func() { r.ahead = nil }()
	return <-r.ahead, true
}

// read asks for pending entries until it has caught up, and then waits for new ones.
func (r *reader) read(ctx context.Context, count int) reply {
	pass := r.lease.pass(0)
	if !r.caughtUp {
		return r.request(ctx, count, "streams", pass, r.lease.stream, r.cursor, r.cursor)
	}
	defer r.interruptWith(ctx, pass)()
	return r.request(ctx, count, "block", r.block.Milliseconds(), "streams", pass, r.lease.stream, ">", ">")
}

// request sends an XREADGROUP, whose last four words are two streams and their ids.
func (r *reader) request(ctx context.Context, count int, words ...any) reply {
	args := append([]any{"xreadgroup", "group", r.group, consumer, "count", count}, words...)
	cmd := redis.NewRawCmd(ctx, args...)
	cmd.SetFirstKeyPos(int8(len(args) - 4))
	if err := r.client.Process(ctx, redisclient.Once(cmd)); err != nil && !errors.Is(err, redis.Nil) {
		return reply{err: err}
	}
	return reply{raw: cmd.Val(), count: count}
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
