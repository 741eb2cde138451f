//go:build integration

package chaos_test

import (
	"encoding/json"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/chaos/check"
	"github.com/lull-go/lull/integration/chaos/setup"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/internal/pause"
)

const (
	// patience bounds every wait. It is long enough for a loaded machine under the race detector.
	patience = 3 * time.Minute
	poll     = 25 * time.Millisecond
)

// run is three processes under load, on a broker and a store of their own. Its methods are for the
// test's goroutine.
type run struct {
	t      *testing.T
	dice   *rand.Rand
	brisk  bool
	pair   pair
	broker broker
	store  store
	nodes  []*node
	load   *load

	journal    *lines[setup.Delivery]
	projection *lines[check.Event]
}

func start(t *testing.T, p pair, seed uint64, brisk bool) *run {
	r := &run{
		t: t, dice: rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(p.name))))), brisk: brisk, pair: p,
		broker: p.broker(t), store: p.store(t), journal: newLines[setup.Delivery](t), projection: newLines[check.Event](t),
	}
	for i := range processes {
		n := &node{t: t, client: &http.Client{Transport: &http.Transport{}}, broker: newLink(t, r.broker.server), store: newLink(t, r.store.server)}
		t.Cleanup(n.client.CloseIdleConnections)
		n.cfg = setup.Config{
			Node: i, Listen: "127.0.0.1:" + servers.Port(t), Brisk: brisk,
			Broker: r.broker.name, BrokerAddr: n.broker.addr, Store: r.store.name, StoreAddr: n.store.addr,
			Journal: r.journal.file.Name(), Projection: r.projection.file.Name(),
		}
		n.launch()
		r.nodes = append(r.nodes, n)
	}
	for _, n := range r.nodes {
		n.awaitReady()
	}
	r.load = startLoad(r)
	r.awaitFlow()
	return r
}

// await fails the test if it waits in vain, but goes on, so that the checker can say what is amiss.
func (r *run) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); r.hold(poll) {
		if time.Now().After(deadline) {
			r.t.Errorf("waited %v in vain for %s", patience, what)
			return
		}
	}
}

func (r *run) hold(d time.Duration) { require.NoError(r.t, pause.For(r.t.Context(), d)) }

// awaitFlow waits until a command sent from now on has been delivered for every key. So every
// partition, stream or group has an owner that is running, and its backlog is gone.
func (r *run) awaitFlow() {
	r.t.Helper()
	read, isNew, flowing := len(r.journal.all()), r.load.mark(), map[string]bool{}
	r.await("every key to be served", func() bool {
		for _, d := range r.journal.all()[read:] {
			if read++; isNew(d.Ref) {
				flowing[d.Key] = true
			}
		}
		return len(flowing) == len(keys)
	})
}

// delivered lists the broker's records each time that they reached a handler.
func (r *run) delivered() (refs []check.Ref) {
	for _, d := range r.journal.all() {
		if d.Lane == check.Broker {
			refs = append(refs, d.Ref)
		}
	}
	return refs
}

// finish ends the load, lets the service come to rest, and gives everything to the checker.
func (r *run) finish() {
	l := r.load
	l.stop()
	l.senders.Wait()
	h := &check.History{Sent: l.sent, Answers: l.answers}
	r.await("the broker's last acknowledgements", func() bool {
		var err error
		h.Unacknowledged, err = r.broker.unacknowledged(r.t.Context())
		require.NoError(r.t, err)
		return h.Unacknowledged == 0
	})
	if r.store.hasLog {
		h.Copies = r.copies()
	}
	h.Stored = r.store.stored()
	r.t.Logf("%d commands sent, %d stored; %d requests failed and were repeated; %d attempts at %d records",
		len(h.Sent), len(h.Stored), len(l.failures), len(r.delivered()), len(h.Sent)-len(h.Answers))
	for _, c := range h.Copies {
		if c.MayRepeat {
			r.t.Logf("%s: %d events, repeats included", c.Name, len(c.Events))
		}
	}
	r.report(h.Check())
}

func (r *run) report(found check.Findings) {
	if len(found) > 0 {
		r.t.Errorf("the checker found:\n%s", found)
	}
}

func (r *run) copies() (copies []check.Copy) {
	for _, n := range r.nodes {
		c := check.Copy{Name: "projection in " + n.String()}
		r.await("the subscriptions to catch up", func() bool {
			body, err := n.call(r.t.Context(), patience, http.MethodGet, "/projection", nil)
			return err == nil && json.Unmarshal(body, &c.Events) == nil
		})
		copies = append(copies, c)
	}
	durable := check.Copy{Name: "projection in a file", Events: r.projection.all(), MayRepeat: true}
	if r.store.projected != nil {
		durable = check.Copy{Name: "projection in SQL", Events: r.store.projected()}
	}
	published := r.broker.published()
	published.Name, published.MayRepeat = "relay", true
	return append(copies, durable, published)
}
