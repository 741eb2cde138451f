package mailbox_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/mailbox"
)

func TestSystemMessagesOvertakeUserMailEvenWhileItIsSuspended(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		seen := make(chan any, 10)
		control := mailbox.NewControl(func(signal string) { seen <- signal })
		system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
		pid := system.Root.Spawn(control.Props(func(ctx actor.Context) {
			if n, ok := ctx.Message().(int); ok {
				seen <- n
				time.Sleep(time.Second)
			}
		}))
		system.Root.Send(pid, 1)
		system.Root.Send(pid, 2)
		assert.Equal(t, 1, <-seen)
		control.PostSystemMessage(&actor.SuspendMailbox{})
		control.Signal("stop")
		assert.Equal(t, "stop", <-seen)
		time.Sleep(time.Minute)
		assert.Equal(t, 1, control.UserMessageCount())
		control.PostSystemMessage(&actor.ResumeMailbox{})
		assert.Equal(t, 2, <-seen)
		assert.NoError(t, system.Root.StopFuture(pid).Wait())
	})
}
