package shutdown

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoWindow is how long after the first signal the same one counts as a copy of it. A wrapper such
// as timeout(1) signals both its child and its process group, so one request arrives twice.
const echoWindow = 50 * time.Millisecond

type forceKey struct{}

// OnSignal returns a context that the first SIGINT or SIGTERM cancels. A runtime that is run with
// it stops gracefully on that signal and is forced by a second. A third ends the process in the
// usual way. The same signal again within 50 ms of the first is not counted. Call stop to
// give the signals back.
func OnSignal(parent context.Context) (ctx context.Context, stop func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)

	listening, release := context.WithCancel(context.WithoutCancel(parent))
	forced := make(chan struct{})
	ctx, cancel := context.WithCancel(context.WithValue(parent, forceKey{}, forced))
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer signal.Stop(signals)
		watch(listening, signals, cancel, func() { close(forced) })
	}()
	return ctx, func() {
		cancel()
		release()
		<-done
	}
}

// watch calls drain on the first signal and force on the second, and returns then or when ctx ends.
func watch(ctx context.Context, signals <-chan os.Signal, drain, force func()) {
	var first os.Signal
	var since time.Time
	for {
		select {
		case received := <-signals:
			switch {
			case first == nil:
				first, since = received, time.Now()
				drain()
			case received != first || time.Since(since) >= echoWindow:
				force()
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// SecondSignal returns a channel that closes on the second signal, or nil if ctx does not come
// from [OnSignal].
func SecondSignal(ctx context.Context) <-chan struct{} {
	forced, _ := ctx.Value(forceKey{}).(chan struct{})
	return forced
}
