package actors_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
)

func TestPlainProtoActorCodeCanSendAndRequest(t *testing.T) {
	bubble(t, func(r *rig) {
		h := &hooks{receive: func(_ context.Context, n int) error { return []error{nil, errBroken}[n] }}
		k := h.run(r, actors.Config{IdleTimeout: time.Second})
		plain, pid := r.root.System().Root, k.PID("a/b")
		request := func(n int) any {
			reply, err := plain.RequestFuture(pid, n, time.Second).Result()
			require.NoError(r, err)
			return reply
		}
		plain.Send(pid, 0)
		assert.Equal(r, 2, request(0))
		assert.Equal(r, errBroken, request(1))

		pass(time.Minute)
		runtime.GC()
		assert.Same(r, pid, k.PID("a/b"))
		defer runtime.KeepAlive(pid)
		pid = actor.NewPID(pid.Address, pid.Id) // a copy has to go through the registry
		assert.Equal(r, 1, request(0), "the PID outlives passivation")
		assert.Equal(r, []string{"+a/b", "-a/b", "+a/b"}, h.steps.all())
	})
}

func TestARefusedSendToAPIDIsADeadLetterEvent(t *testing.T) {
	bubble(t, func(r *rig) {
		release := make(chan struct{})
		k := r.add("test", actors.Config{KeyCapacity: 1}, func(ctx context.Context, _ int) error { return await(ctx, release) })
		system, pid := r.root.System(), k.PID("a")
		var dead journal[any]
		system.EventStream.Subscribe(func(event any) {
			if letter, ok := event.(*actor.DeadLetterEvent); ok && letter.PID.Equal(pid) {
				dead.add(letter.Message)
			}
		})
		system.Root.Send(pid, 1) // before the start
		r.start()
		system.Root.Send(pid, "another type")
		system.Root.Send(pid, 2)
		_, err := system.Root.RequestFuture(pid, 3, time.Second).Result() // with the mailbox full
		assert.ErrorIs(r, err, actor.ErrDeadLetter)
		time.AfterFunc(time.Second, func() { close(release) })
		assert.Equal(r, 1, r.stop().Finished, "the stop waits for what a PID admitted")
		system.Root.Send(pid, 4)
		assert.Equal(r, []any{1, "another type", 3, 4}, dead.all())
	})
}

func TestAWatcherIsToldWhenTheKindStopsAndNotBefore(t *testing.T) {
	bubble(t, func(r *rig) {
		k := (&hooks{}).run(r, actors.Config{IdleTimeout: time.Second})
		plain := r.root.System().Root
		var told journal[string]
		watch := func(key string, regret bool) {
			plain.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
				switch m := ctx.Message().(type) {
				case *actor.Started:
					if ctx.Watch(k.PID(key)); regret {
						ctx.Unwatch(k.PID(key))
					}
				case *actor.Terminated:
					told.add(m.Who.Id)
				}
			}))
			synctest.Wait()
		}
		watch("a", false)
		watch("b", true)
		r.tell(k, "a", 0)
		pass(time.Minute)
		plain.Stop(k.PID("a"))
		plain.Poison(k.PID("a"))
		require.NoError(r, asking(background, k, "a", 0)())
		assert.Empty(r, told.all())

		r.stop()
		synctest.Wait()
		watch("late", false)
		assert.Equal(r, []string{k.PID("a").Id, k.PID("late").Id}, told.all())
	})
}

func TestAPIDThatNothingHoldsIsUnregistered(t *testing.T) {
	r := newRig(t)
	k := r.run(actors.Config{}, func(context.Context, int) error { return nil })
	defer r.stop()
	id := k.PID("a").Id
	assert.Eventually(t, func() bool {
		runtime.GC()
		_, registered := r.root.System().ProcessRegistry.GetLocal(id)
		return !registered
	}, time.Minute, time.Millisecond)
}
