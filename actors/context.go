package actors

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// Key returns the key whose handler was given ctx, or "" outside a handler.
func Key(ctx context.Context) string {
	if f, ok := ctx.Value(frameKey{}).(frame); ok {
		return f.actor().key
	}
	return ""
}

// OriginOf returns the record that the handler given ctx is handling, if an intake delivered it.
func OriginOf(ctx context.Context) (Origin, bool) {
	if f, ok := ctx.Value(frameKey{}).(frame); ok {
		return f.origin()
	}
	return Origin{}, false
}

type frameKey struct{}

// frame is a handler's context. Frames never change, so a handler may keep its own.
type frame interface {
	actor() *self
	asker() frame // the handler that waits for this one, or nil
	origin() (Origin, bool)
}

// self is a key's identity. It is also the frame of every message that brings no ticket, which is
// why a plain Tell allocates nothing.
type self struct {
	kind   *base
	key    string
	asking atomic.Int32 // Asks that the key's handler is waiting on
}

func (s *self) actor() *self         { return s }
func (*self) asker() frame           { return nil }
func (*self) origin() (Origin, bool) { return Origin{}, false }

func (*self) Deadline() (time.Time, bool) { return time.Time{}, false }
func (s *self) Done() <-chan struct{}     { return s.kind.ctx.Done() }
func (s *self) Err() error                { return s.kind.ctx.Err() }

func (s *self) Value(key any) any {
	if s.kind.findsFrame(key) {
		return s
	}
	return s.kind.ctx.Value(key)
}

// findsFrame reports whether a context key asks for the frame. The gate is such a key: a frame
// belongs to an admitted chain.
func (b *base) findsFrame(key any) bool { return key == b.gate || key == frameKey{} }

// sender is what a send learns from its context.
type sender struct {
	chained bool       // it follows from admitted work
	handler frame      // the handler that is sending, or nil
	span    trace.Span // nil with no trace
}

// spanKey is the key under which package trace keeps a context's span. One look for it costs a
// third of what asking that package does, which shows in a Tell.
var spanKey = func() any {
	spy := keySpy{Context: context.Background()}
	trace.SpanFromContext(&spy)
	return spy.key
}()

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}

func untraced(ctx context.Context) bool { return ctx.Value(spanKey) == nil }

func (b *base) senderOf(ctx context.Context) (from sender) {
	if chain := ctx.Value(b.gate); chain != nil {
		from.chained = true
		from.handler, _ = chain.(frame)
	}
	if !untraced(ctx) {
		from.span = trace.SpanFromContext(ctx)
	}
	return from
}
