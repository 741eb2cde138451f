package engines

import (
	"cmp"
	"hash/maphash"
	"sync"

	"github.com/lull-go/lull/bench"
)

// consumers is a set of channels, each read by a goroutine of its own.
type consumers struct {
	handle  func(bench.Message)
	buffer  int
	running sync.WaitGroup

	mu       sync.Mutex
	channels []chan bench.Message
}

// newConsumers sizes buffers as one would who knew the number of channels: deep when there are few,
// and shallow when memory and cache matter more.
func newConsumers(s bench.Setup, channels int) *consumers {
	return &consumers{handle: s.Handle, buffer: cmp.Or(s.Buffer, min(max(1<<18/channels, 8), 1024))}
}

func (c *consumers) start() chan bench.Message {
	channel := make(chan bench.Message, c.buffer)
	c.mu.Lock()
	c.channels = append(c.channels, channel)
	c.mu.Unlock()
	c.running.Add(1)
	go func() {
		defer c.running.Done()
		for m := range channel {
			c.handle(m)
		}
	}()
	return channel
}

func (c *consumers) Close() error {
	for _, channel := range c.channels {
		close(channel)
	}
	c.running.Wait()
	return nil
}

type goroutine struct {
	*consumers
	byKey *directory[chan bench.Message]
}

func openGoroutine(s bench.Setup) (bench.Dispatcher, error) {
	c := newConsumers(s, s.Keys)
	return &goroutine{c, newDirectory(s.Keys, c.start)}, nil
}

func (g *goroutine) Send(key string, m bench.Message) error {
	g.byKey.get(key) <- m
	return nil
}

type lanes struct {
	*consumers
	seed maphash.Seed
}

func openLanes(s bench.Setup) (bench.Dispatcher, error) {
	n := cmp.Or(s.Lanes, 64)
	l := &lanes{newConsumers(s, n), maphash.MakeSeed()}
	for range n {
		l.start()
	}
	return l, nil
}

func (l *lanes) Send(key string, m bench.Message) error {
	// Scaling the hash to the number of lanes is cheaper than dividing by it.
	l.channels[maphash.String(l.seed, key)>>32*uint64(len(l.channels))>>32] <- m
	return nil
}
