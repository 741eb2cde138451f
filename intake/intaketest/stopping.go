package intaketest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

const trafficKeys = 10

// only returns a handler that leaves one key's records to handle, and ends the others at once.
func only(key string, handle func(context.Context, note) error) func(context.Context, note) error {
	return func(ctx context.Context, n note) error {
		if n.Key == key {
			return handle(ctx, n)
		}
		return nil
	}
}

func acknowledgedAfterTheEnd(r *trial) {
	handle, before := withOrigins(make(latch).wait)
	s := r.start(release{handle: only("held", handle)})
	r.publish("held", "a", "b", "c")
	r.awaitCount(began, 4)
	r.awaitCount(ended, 3)
	time.Sleep(glance) // for an acknowledgement that takes too much with it
	s.force()

	handle, after := withOrigins(slowly(0))
	s = r.start(release{handle: only("held", handle)})
	r.awaitEnd("held", 0)
	s.stop()
	require.Equal(r, (<-before).ID, (<-after).ID, "a record must have the same id on every delivery")
}

// flow publishes Traffic records in the background. The function that it returns waits for that,
// and takes what a topic that is not durable has refused out of the published history.
func (r *trial) flow() (wait func()) {
	messages, size := r.compose(spread(r.Traffic, trafficKeys)), 1
	if r.Durable {
		size = trafficKeys
	}
	var refused []producer.Message
	result := make(chan error, 1)
	go func() {
		var err error
		for refused = messages; len(refused) > 0; refused = refused[min(size, len(refused)):] {
			if err = r.send(refused[:min(size, len(refused))]...); err != nil {
				break
			}
			time.Sleep(time.Duration(size) * 100 * time.Microsecond)
		}
		result <- err
	}()
	return func() {
		if err := <-result; r.Durable || !errors.Is(err, supervisor.ErrStopping) {
			require.NoError(r, err, "publish")
		}
		for _, m := range refused {
			r.published[m.Key] = r.published[m.Key][:len(r.published[m.Key])-1]
		}
	}
}

func stopUnderTraffic(r *trial) {
	busy := release{handle: slowly(2 * time.Millisecond)}
	s := r.start(busy)
	wait := r.flow()
	r.awaitCount(ended, r.Traffic/4)
	if r.Durable {
		s.stop()
		s = r.start(busy)
		r.awaitCount(ended, r.Traffic/2)
	}
	s.stop()
	wait()
	r.finish(s)

	sentOn := r.history(relayed)
	for _, numbers := range sentOn {
		slices.Sort(numbers)
	}
	require.Equal(r, r.published, sentOn, "what handlers sent on must be handled once")
}

func stopWithBacklog(r *trial) {
	const backlog, timeout = 40, 8 * time.Second
	r.publish(spread(backlog, 1)...)
	s := r.start(release{handle: slowly(2 * timeout / backlog), stopTimeout: timeout})
	r.awaitCount(ended, 1)
	s.stop()
	require.Less(r, r.history(ended).size(), backlog, "the stop must leave a backlog that it has no time for")
	r.finish(s)
}

func fatalFailure(r *trial) {
	held := make(latch)
	s := r.start(release{handle: held.wait})
	r.publish("a", "a", "b")
	r.awaitCount(began, 2)
	s.root.Fail(errBroken)
	for refusal := error(nil); refusal == nil; time.Sleep(time.Millisecond) {
		var release func()
		_, release, refusal = s.root.Lease(context.Background())
		release()
	}
	close(held) // each handler is now refused its send
	_, err := s.root.Stop(context.Background())
	require.ErrorIs(r, err, errBroken)
	require.Empty(r, r.history(ended))
	require.Empty(r, r.letters)

	s = r.start(release{})
	r.awaitCount(ended, 3)
	r.finish(s)
}

func forceUnderTraffic(r *trial) {
	s := r.start(release{handle: func(ctx context.Context, _ note) error {
		time.Sleep(2 * time.Millisecond)
		return ctx.Err()
	}})
	wait := r.flow()
	r.awaitCount(ended, r.Traffic/3)
	s.force()
	wait()

	successor := history{}
	s = r.start(release{handle: func(_ context.Context, n note) error {
		r.change(func() { successor.add(n) })
		return nil
	}})
	r.fence()
	s.stop()
	all := r.history(ended)
	for key, numbers := range all {
		require.IsIncreasing(r, successor[key], "key %q lost its order", key)
		all[key] = slices.Compact(slices.Sorted(slices.Values(numbers)))
	}
	require.Equal(r, r.published, all, "every record must be handled at least once")
}

// idle returns a service that has handled a record and waits for the next.
func idle(r *trial) *service {
	s := r.start(release{})
	r.publish("a")
	r.awaitCount(relayed, 1)
	time.Sleep(glance)
	return s
}

func idleStop(r *trial) {
	s, began := idle(r), time.Now()
	s.stop()
	require.Less(r, time.Since(began), 5*time.Second, "a source has 3 s to end an open poll")
}

func noLeak(r *trial, end func(*service)) {
	r.checkLeaks = true
	end(idle(r))
}
