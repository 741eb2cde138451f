//go:build integration

// Package chaos_test runs three processes of a service on a shared broker and store, harms them
// under load, and has package check compare what went in with what came out.
package chaos_test

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lull-go/lull/integration/chaos/check"
	"github.com/lull-go/lull/integration/chaos/setup"
	"github.com/lull-go/lull/integration/internal/process"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first round; each later round adds one")
	rounds    = flag.Uint64("rounds", 1, "rounds for each pair, each on new servers")
	faults    = flag.Int("faults", 2, "faults in each round; 13 is one of every sort")
)

func TestMain(m *testing.M) { process.Main(m) }

type pair struct {
	name   string
	broker func(*testing.T) broker
	store  func(*testing.T) store
	// gap is the time between records. HTTP adds half as many commands again.
	gap time.Duration
	// backlog is the most records left unacknowledged, so that a slow machine gets less load.
	backlog int
}

var pairs = []pair{
	{"kafka-postgres", kafkaBroker, postgresStore, 15 * time.Millisecond, 300},
	{"redis-redis", redisBroker, redisStore, 15 * time.Millisecond, 300},
	{"sqs-dynamodb", sqsBroker, dynamoStore, 100 * time.Millisecond, 10}, // moto is slow
	{"kafka-mongodb", kafkaBroker, mongoStore, 25 * time.Millisecond, 72},
}

// onEachPair runs the pairs side by side, however few processors there are: they mostly wait.
func onEachPair(t *testing.T, test func(t *testing.T, place int, p pair)) {
	process.Build(t, "integration/chaos/service")
	var tests sync.WaitGroup
	for place, p := range pairs {
		tests.Go(func() { t.Run(p.name, func(t *testing.T) { test(t, place, p) }) })
	}
	tests.Wait()
}

// sayHowToRerun must come first in a test, so that its line comes last.
func sayHowToRerun(t *testing.T, test string, seed uint64) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d failed; rerun it with\ngo test -tags integration ./integration/chaos -v -run %s -seed %d -faults %d", seed, test, seed, *faults)
		}
	})
}

func TestFaultsLoseRepeatAndReorderNothing(t *testing.T) {
	var injected, commands atomic.Int64
	onEachPair(t, func(t *testing.T, place int, p pair) {
		test := t.Name()
		for seed := *firstSeed; seed < *firstSeed+*rounds; seed++ {
			t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
				sayHowToRerun(t, test, seed)
				r, deck := start(t, p, seed, true), deal(seed)
				for i := 0; i < *faults && !t.Failed(); i++ {
					r.inject(deck[(place**faults+i)%len(deck)]) // in a short run the pairs share one deck
					injected.Add(1)
				}
				r.finish()
				commands.Add(int64(len(r.load.sent)))
			})
		}
	})
	t.Logf("%d faults under %d commands", injected.Load(), commands.Load())
}

// The service has lull's default leases and timeouts here, and a listener delay of two seconds.
func TestARollingRestartFailsNoRequestAndRedeliversNoRecord(t *testing.T) {
	onEachPair(t, func(t *testing.T, _ int, p pair) {
		sayHowToRerun(t, t.Name(), *firstSeed)
		r := start(t, p, *firstSeed, false)
		for _, n := range r.nodes {
			straggler := setup.Delivery{Ref: r.load.straggle(n), Node: n.cfg.Node}
			r.await("a slow request to arrive", func() bool { return slices.Contains(r.journal.all(), straggler) })
			assert.True(t, n.terminate(), "%s did not stop cleanly", n)
			n.start()
		}
		r.awaitFlow()
		r.finish()
		r.report(check.Redeliveries(r.delivered()))
		for _, err := range r.load.failures {
			t.Errorf("a request failed: %v", err)
		}
	})
}
