package bench

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// ledger is the handler that every engine gets. It checks order, overlap and loss with one atomic
// write, to memory that belongs to the message's key.
type ledger struct {
	// A key has 1<<shift cells: the count of its handled messages, then each sender's last seq.
	cells   []uint32
	shift   uint
	senders uint32 // a mask for seq
	// want is the count that each key will reach. Handlers never touch it.
	want []uint32

	works    bool
	spin     bool
	costs    []time.Duration
	slowKeys uint32
	slowCost time.Duration
	asked    bool // the sender, not the handler, ends a timing

	// awaited is the key and count at which a handler signals reached.
	awaited atomic.Uint64
	reached chan struct{}
	aborted atomic.Bool

	began     time.Time
	latencies *Latencies

	misordered, overlapped atomic.Int64
}

// costBits sizes the table of drawn costs, which spares handlers a random number generator.
const costBits = 12

func newLedger(p *plan) *ledger {
	l, keys := p.load, p.keys*(p.load.Hops+1)
	g := &ledger{
		shift:     uint(bits.Len(uint(l.Senders))),
		senders:   1<<bits.Len(uint(l.Senders-1)) - 1,
		want:      make([]uint32, keys),
		works:     l.Cost != Cost{} || l.SlowKeys > 0,
		spin:      l.Spin,
		costs:     p.costs,
		slowKeys:  uint32(l.SlowKeys),
		slowCost:  l.SlowCost,
		asked:     l.Ask,
		reached:   make(chan struct{}, 1),
		latencies: NewLatencies(),
	}
	// A few keys get a cache line each, so that none is shared. Many are packed, to stay in cache.
	if keys <= 1<<14 {
		g.shift = max(g.shift, 4)
	}
	g.cells = make([]uint32, keys<<g.shift)
	clear(g.cells) // takes the page faults now
	return g
}

// seeded makes every engine, and every run, see the same traffic.
func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func (g *ledger) handle(m Message) {
	at := int(m.key) << g.shift
	count, last := &g.cells[at], &g.cells[at+1+int(m.seq&g.senders)]
	before := atomic.LoadUint32(count)
	if m.seq <= *last {
		g.misordered.Add(1)
	}
	*last = m.seq
	if g.works || m.note != nil {
		g.work(m)
	}
	// If the count moved meanwhile, another of this key's handlers was running.
	after := atomic.AddUint32(count, 1)
	if after != before+1 {
		g.overlapped.Add(1)
	}
	if g.awaited.Load() == mark(int(m.key), after) {
		signal(g.reached)
	}
}

func mark(key int, count uint32) uint64 { return uint64(key)<<32 | uint64(count) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (g *ledger) work(m Message) {
	cost := g.costs[m.seq*0x9E3779B1>>(32-costBits)]
	if m.key < g.slowKeys {
		cost = g.slowCost
	}
	n := m.note
	if n != nil {
		cost += n.work
		if n.payload != nil {
			_ = bytes.IndexByte(n.payload, 1) // it is all zeros, so this reads every byte
			n.payload = nil
		}
	}
	switch {
	case cost == 0 || g.aborted.Load():
	case g.spin:
		for start := time.Now(); time.Since(start) < cost; { //nolint:revive // spinning is the work
		}
	default:
		time.Sleep(cost)
	}
	if !g.asked {
		g.endTiming(m)
	}
}

func (g *ledger) endTiming(m Message) {
	if m.note != nil && m.note.timed && m.key >= g.slowKeys {
		g.latencies.Record(time.Since(g.began) - m.note.due)
	}
}

func (g *ledger) count(key int) uint32 { return atomic.LoadUint32(&g.cells[key<<g.shift]) }

func (g *ledger) handled() (total int64) {
	for key := range g.want {
		total += int64(g.count(key))
	}
	return total
}

// await returns true as soon as every key has reached its count, or false once stop is closed.
func (g *ledger) await(stop <-chan struct{}) bool {
	for key, want := range g.want {
		if g.count(key) >= want {
			continue
		}
		g.awaited.Store(mark(key, want))
		for g.count(key) < want {
			select {
			case <-g.reached:
			case <-stop:
				return false
			}
		}
	}
	return true
}
