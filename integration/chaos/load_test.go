//go:build integration

package chaos_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lull-go/lull/integration/chaos/check"
	"github.com/lull-go/lull/internal/pause"
)

// keys all take commands from the broker. The first half take them over HTTP too, through any
// process, so that their owners meet conflicts. The last is for [load.straggle].
var keys = func() (names []string) {
	for i := range 24 {
		names = append(names, fmt.Sprintf("k%02d", i))
	}
	return names
}()

const (
	processes = 3
	callers   = 3
	// slow is how long one command in sixteen takes: longer than acknowledgements wait to be sent.
	slow = 300 * time.Millisecond
	// probeEvery is how long a caller trusts an answer from /readyz.
	probeEvery = 200 * time.Millisecond
	// overdue is when a brisk caller first gives up on a request. The key then gets no more records
	// until there is an answer, since a process can lose every race against a busy owner.
	overdue = 2 * time.Second
)

// load sends commands by both lanes until it is stopped.
type load struct {
	run     *run
	stop    context.CancelFunc
	senders sync.WaitGroup
	// sending is held during a send to the broker, and while the broker is down. So no send is in
	// doubt, and a repeat is never the sender's.
	sending sync.Mutex
	room    int // records that may be sent before the backlog is measured again

	mu       sync.Mutex
	sent     []check.Ref
	latest   map[check.Ref]int    // by key and lane
	asked    map[string]time.Time // of the keys whose HTTP command has no answer yet
	answers  []check.Event
	failures []error // of HTTP requests
}

func startLoad(r *run) *load {
	ctx, stop := context.WithCancel(r.t.Context())
	l := &load{run: r, stop: stop, latest: map[check.Ref]int{}, asked: map[string]time.Time{}}
	r.t.Cleanup(l.senders.Wait)
	l.every(ctx, r.pair.gap, keys, l.publish)
	for own := range slices.Chunk(keys[:len(keys)/2], len(keys)/2/callers) {
		c := &caller{load: l}
		l.every(ctx, 2*callers*r.pair.gap, own, func(key string, delay time.Duration) bool {
			c.insist(check.Command{Ref: l.next(key, check.HTTP), Delay: delay})
			return true
		})
	}
	return l
}

// every sends a command for each of its keys in turn, one at a time. A sender that cannot send yet
// returns false.
func (l *load) every(ctx context.Context, gap time.Duration, own []string, send func(key string, delay time.Duration) bool) {
	dice := rand.New(rand.NewPCG(l.run.dice.Uint64(), 0))
	l.senders.Go(func() {
		for i := 0; pause.For(ctx, gap) == nil; i++ {
			var delay time.Duration
			if dice.IntN(16) == 0 {
				delay = slow
			}
			for (l.congested() || !send(own[i%len(own)], delay)) && pause.For(ctx, 4*poll) == nil {
				continue
			}
		}
	})
}

func (l *load) next(key string, lane check.Lane) check.Ref {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := check.Ref{Key: key, Lane: lane}
	l.latest[r]++
	if r.Seq = l.latest[r]; lane == check.HTTP {
		l.asked[key] = time.Now()
	}
	l.sent = append(l.sent, r)
	return r
}

// mark returns a test of whether a command went to the broker after this moment.
func (l *load) mark() func(check.Ref) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := map[string]int{}
	for _, key := range keys {
		latest[key] = l.latest[check.Ref{Key: key, Lane: check.Broker}]
	}
	return func(r check.Ref) bool { return r.Lane == check.Broker && r.Seq > latest[r.Key] }
}

func (l *load) encode(c check.Command) []byte {
	value, err := json.Marshal(c)
	assert.NoError(l.run.t, err)
	return value
}

// waited returns how long a key's HTTP command has gone unanswered.
func (l *load) waited(key string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if asked, ok := l.asked[key]; ok {
		return time.Since(asked)
	}
	return 0
}

// congested holds back new commands while one is long overdue, so that a slow store can catch up.
func (l *load) congested() bool {
	return slices.ContainsFunc(keys, func(key string) bool { return l.waited(key) > 3*overdue })
}

func (l *load) publish(key string, delay time.Duration) bool {
	if l.waited(key) > overdue {
		return true
	}
	l.sending.Lock()
	defer l.sending.Unlock()
	ctx := l.run.t.Context()
	if l.room <= 0 {
		backlog, err := l.run.broker.unacknowledged(ctx)
		if err != nil || backlog >= l.run.pair.backlog {
			return false
		}
		l.room = l.run.pair.backlog - backlog
	}
	l.room--
	c := check.Command{Ref: l.next(key, check.Broker), Delay: delay}
	if err := l.run.broker.send(ctx, key, l.encode(c)); ctx.Err() == nil {
		assert.NoError(l.run.t, err, "send %s", c)
	}
	return true
}

// post makes one request, notes its outcome and reports whether it succeeded.
func (l *load) post(n *node, c check.Command) bool {
	timeout := patience
	if l.run.brisk {
		timeout = max(overdue, l.waited(c.Key))
	}
	var answer check.Event
	body, err := n.call(l.run.t.Context(), timeout, http.MethodPost, "/commands", l.encode(c))
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.failures = append(l.failures, fmt.Errorf("%s: %w", c, err))
		return false
	}
	l.answers = append(l.answers, answer)
	delete(l.asked, c.Key)
	return true
}

// straggle begins a request that a process will still have in hand once its listener has closed.
func (l *load) straggle(n *node) check.Ref {
	c := check.Command{Ref: l.next(keys[len(keys)-1], check.HTTP), Delay: 2500 * time.Millisecond}
	l.senders.Go(func() {
		if !l.post(n, c) {
			(&caller{load: l}).insist(c)
		}
	})
	return c.Ref
}

// caller is a client behind a load balancer, which takes the processes in turn while they are ready.
type caller struct {
	*load
	turn   int
	probed [processes]time.Time // when each process was last asked, if it was ready
}

// insist repeats a command until it has an answer. A request that it gave up on may still arrive.
func (c *caller) insist(command check.Command) {
	ctx, cancel := context.WithTimeout(c.run.t.Context(), patience)
	defer cancel()
	for {
		c.turn = (c.turn + 1) % len(c.probed)
		if c.ready(ctx) && c.post(c.run.nodes[c.turn], command) || pause.For(ctx, poll) != nil {
			return
		}
	}
}

func (c *caller) ready(ctx context.Context) bool {
	if asked := time.Now(); asked.Sub(c.probed[c.turn]) > probeEvery {
		if _, err := c.run.nodes[c.turn].call(ctx, overdue, http.MethodGet, "/readyz", nil); err != nil {
			return false
		}
		c.probed[c.turn] = asked
	}
	return time.Since(c.probed[c.turn]) <= 2*probeEvery // a slow answer is a stale one
}
