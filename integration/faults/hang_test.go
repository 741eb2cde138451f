//go:build integration

package faults_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// onEachForce runs a test once with a deadline that passes, and once with a second signal. Force
// follows the first signal, and checks how the service ends.
func onEachForce(t *testing.T, test func(t *testing.T, r *rig, force func(service))) {
	t.Parallel()
	t.Run("deadline", func(t *testing.T) {
		r := newRig(t).withBroker()
		r.StopTimeout = 5 * time.Second
		test(t, r, func(s service) {
			assert.Equal(t, 1, s.Wait())
			assert.Regexp(t, `(?s)stop: timeout.*lost 0\n.*error: .*the stop passed its deadline`, s.Output())
		})
	})
	t.Run("second signal", func(t *testing.T) {
		r := newRig(t).withBroker()
		r.StopTimeout = time.Hour
		test(t, r, func(s service) {
			s.Signal(syscall.SIGINT) // two of one kind could merge on their way
			assert.Equal(t, 1, s.Wait())
			assert.Regexp(t, `(?s)stop: forced.*lost 0\n.*error: .*the stop was forced`, s.Output())
		})
	})
}

func TestAHandlerThatNeverReturnsHoldsBackOnlyItsKeyAndIsNamedByTheStop(t *testing.T) {
	onEachForce(t, func(t *testing.T, r *rig, force func(service)) {
		s := r.start()
		r.publish(0, 1, func(int) string { return `{"Hang":true}` })
		s.Await("a handler hangs")
		r.publish(1, 32, plain)
		r.eventually("only the stuck key's entries are left", func() bool { held, unread := r.backlog(); return held == 2 && unread == 0 })
		s.Signal(syscall.SIGTERM)
		force(s)
		assert.Contains(t, s.Output(), `unfinished key "counter/`+keyOf(0)+`"`)

		want := histories(32)
		delete(want, keyOf(0))
		assert.Equal(t, want, r.stored())
		held, _ := r.backlog()
		assert.Equal(t, 2, held)
		assert.Empty(t, r.letters())
	})
}

func TestAFlushThatHangsIsNamedByTheStopAndLosesNothing(t *testing.T) {
	onEachForce(t, func(t *testing.T, r *rig, force func(service)) {
		r.FlushHangs = true
		s := r.start()
		r.publish(0, 32, plain)
		r.awaitDrained()
		s.askAll(32, 40)
		s.Signal(syscall.SIGTERM)
		s.Await("a flush hangs")
		force(s)
		assert.Contains(t, s.Output(), `unfinished resource "stuck buffer"`)
		require.Equal(t, histories(40), r.stored())
	})
}
