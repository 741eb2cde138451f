package shutdown

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

type forceKey struct{}

// OnSignal returns a context that the first SIGINT or SIGTERM cancels. A runtime that is run with
// it stops gracefully on that signal and is forced by a second. A third ends the process in the
// usual way. Call stop to give the signals back.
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
		for _, react := range []func(){cancel, func() { close(forced) }} {
			select {
			case <-signals:
				react()
			case <-listening.Done():
				return
			}
		}
	}()
	return ctx, func() {
		cancel()
		release()
		<-done
	}
}

// SecondSignal returns a channel that closes on the second signal, or nil if ctx does not come
// from [OnSignal].
func SecondSignal(ctx context.Context) <-chan struct{} {
	forced, _ := ctx.Value(forceKey{}).(chan struct{})
	return forced
}
