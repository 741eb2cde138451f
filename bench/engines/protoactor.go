package engines

import (
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/lull-go/lull/bench"
)

type protoActor struct {
	system *actor.ActorSystem
	pids   *directory[*actor.PID]
}

// stockActor has no state, so all keys share one.
type stockActor func(bench.Message)

func (handle stockActor) Receive(c actor.Context) {
	if m, ok := c.Message().(bench.Message); ok {
		handle(m)
		if c.Sender() != nil {
			c.Respond(struct{}{})
		}
	}
}

func openProtoActor(s bench.Setup) (bench.Dispatcher, error) {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
	props := actor.PropsFromProducer(func() actor.Actor { return stockActor(s.Handle) })
	return &protoActor{system, newDirectory(s.Keys, func() *actor.PID { return system.Root.Spawn(props) })}, nil
}

func (p *protoActor) Send(key string, m bench.Message) error {
	p.system.Root.Send(p.pids.get(key), m)
	return nil
}

func (p *protoActor) Ask(key string, m bench.Message) error {
	return p.system.Root.RequestFuture(p.pids.get(key), m, 10*time.Second).Wait()
}

// Close leaves the actors to the garbage collector: an idle one holds no goroutine.
func (p *protoActor) Close() error {
	p.system.Shutdown()
	return nil
}
