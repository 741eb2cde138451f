// Command dispatcher measures a dispatcher of your own beside lull and its peers. It takes every
// flag of `lull bench`:
//
//	go run ./examples/dispatcher --workload warm-1k,slow-key
package main

import (
	"hash/maphash"
	"sync"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/cli"
)

func main() {
	cli.Main(bench.Engine{Name: "locks", Open: open})
}

// locks has no queue: a sender runs the handler itself, under a lock that its key hashes to.
type locks struct {
	handle  func(bench.Message)
	seed    maphash.Seed
	stripes [1024]sync.Mutex
}

func open(setup bench.Setup) (bench.Dispatcher, error) {
	return &locks{handle: setup.Handle, seed: maphash.MakeSeed()}, nil
}

func (l *locks) Send(key string, m bench.Message) error {
	stripe := &l.stripes[maphash.String(l.seed, key)%uint64(len(l.stripes))]
	stripe.Lock()
	defer stripe.Unlock()
	l.handle(m)
	return nil
}

func (l *locks) Close() error { return nil }
