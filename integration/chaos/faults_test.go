//go:build integration

package chaos_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lull-go/lull/integration/chaos/setup"
)

// fault does some harm, and then removes its cause. Recovery is up to the service.
type fault func(r *run, victim *node)

// deal returns every fault, in an order that the seed picks.
func deal(seed uint64) []fault {
	deck := []fault{
		(*run).rollOver, (*run).crash, (*run).crash, (*run).freeze, (*run).freeze,
		func(r *run, _ *node) {
			r.load.sending.Lock()
			defer r.load.sending.Unlock()
			r.bounce("broker", r.broker.server)
		},
		func(r *run, _ *node) { r.bounce("store", r.store.server) },
	}
	for _, harm := range []harm{(*run).slowDown, (*run).reset, (*run).blackHole} {
		deck = append(deck, onLinks(harm, toBroker), onLinks(harm, toStore))
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

func (r *run) inject(f fault) {
	r.hold(r.between(0, 500*time.Millisecond))
	f(r, oneOf(r, r.nodes...))
	r.awaitFlow()
}

func oneOf[T any](r *run, choices ...T) T { return choices[r.dice.IntN(len(choices))] }

func (r *run) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(r.dice.Int64N(int64(most-least)))).Round(time.Millisecond)
}

func (r *run) note(format string, args ...any) {
	r.t.Helper()
	r.t.Logf(time.Now().Format("15:04:05.000 ")+format, args...)
}

func (r *run) rollOver(*node) {
	r.note("fault: SIGTERM of each process in turn")
	for _, n := range r.nodes {
		n.terminate()
		n.start()
	}
}

// crash kills one process, or now and then all three.
func (r *run) crash(victim *node) {
	victims, down := r.spread(victim), r.between(0, 3*time.Second)
	r.note("fault: SIGKILL of %v, down for %v", victims, down)
	for _, n := range victims {
		n.kill()
	}
	r.hold(down)
	for _, n := range victims {
		n.start()
	}
}

func (r *run) spread(victim *node) []*node {
	if r.dice.IntN(4) == 0 {
		return r.nodes
	}
	return []*node{victim}
}

// freeze lasts until the others serve every key, and at times until the subscriptions' claims, which
// hold for five seconds, have moved too.
func (r *run) freeze(victim *node) {
	least := oneOf(r, 0, 6*time.Second)
	r.note("fault: SIGSTOP of %s until its keys have moved, and for at least %v", victim, least)
	victim.Signal(syscall.SIGSTOP)
	r.hold(least)
	r.awaitFlow()
	victim.Signal(syscall.SIGCONT)
}

func (r *run) bounce(role string, s server) {
	down := r.between(0, 3*time.Second)
	r.note("fault: restart of the %s, down for %v", role, down)
	s.kill()
	r.hold(down)
	s.restart()
}

// side is a process's link to the broker, or to the store.
type side struct {
	name string
	link func(*node) *link
	// watch returns a test of whether anything has since reached a process from that server.
	watch func(*run, *node) func() bool
}

var (
	toBroker = side{"broker", func(n *node) *link { return n.broker }, func(r *run, n *node) func() bool {
		isNew := r.load.mark()
		return func() bool {
			return slices.ContainsFunc(r.journal.all(), func(d setup.Delivery) bool { return d.Node == n.cfg.Node && isNew(d.Ref) })
		}
	}}
	toStore = side{"store", func(n *node) *link { return n.store }, func(r *run, n *node) func() bool {
		return func() bool {
			_, err := n.call(r.t.Context(), time.Second/2, http.MethodGet, "/tallies/"+keys[0], nil)
			return err == nil
		}
	}}
)

// harm spoils some processes' links to one server, and returns when that has lasted long enough.
type harm func(r *run, victims []*node, s side)

// onLinks makes a fault of a harm. Half of the time a victim is also stopped or killed while it lasts.
func onLinks(h harm, s side) fault {
	return func(r *run, victim *node) {
		victims := r.spread(victim)
		h(r, victims, s)
		switch r.dice.IntN(4) {
		case 0:
			r.note("  with SIGTERM of %s", victim)
			victim.terminate()
		case 1:
			r.note("  with SIGKILL of %s", victim)
			victim.kill()
		default:
			victim = nil
		}
		for _, n := range victims {
			s.link(n).mend()
		}
		if victim != nil {
			victim.start()
		}
	}
}

func (r *run) slowDown(victims []*node, s side) {
	d, by := oneOf(r, requests, replies), r.between(100*time.Millisecond, 2500*time.Millisecond)
	r.note("fault: latency of %v %s between %v and the %s", by, d, victims, s.name)
	for _, n := range victims {
		s.link(n).delay(d, by)
	}
	r.hold(time.Second + 2*by)
}

func (r *run) reset(victims []*node, s side) {
	d, length := oneOf(r, requests, replies), r.between(time.Second/2, 3*time.Second)
	r.note("fault: resets %s between %v and the %s for %v", d, victims, s.name, length)
	for _, n := range victims {
		s.link(n).reset(d)
	}
	r.hold(length)
}

// blackHole swallows the replies, and at times the requests too. A long one outlasts the stores'
// timeout of ten seconds. It also shows that no traffic goes round the proxy.
func (r *run) blackHole(victims []*node, s side) {
	ways := oneOf(r, []direction{replies}, []direction{requests, replies})
	length := r.between(time.Second, 4*time.Second) + oneOf(r, 0, 0, 0, 10*time.Second)
	r.note("fault: black hole %v between %v and the %s for %v", ways, victims, s.name, length)
	for _, n := range victims {
		for _, d := range ways {
			s.link(n).swallow(d)
		}
	}
	reached := s.watch(r, victims[0])
	r.hold(length)
	assert.False(r.t, reached(), "%s has a way to the %s that is not through its proxy", victims[0], s.name)
}
