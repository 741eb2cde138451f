package bench

import (
	"time"

	"github.com/lull-go/lull/internal/traffic"
)

// Named returns the standard dispatch workloads, with lull's targets.
//
// The runtime never frees a goroutine's descriptor, and a million of them would change how often
// later runs collect garbage. So the workloads with the most keys come last.
func Named() []Dispatch {
	perKey := []string{ProtoActor, Goroutine}
	faster := func(times float64, peers ...string) Target {
		return Target{Metric: OpsPerSec, Peers: peers, Bound: times}
	}
	return []Dispatch{{
		Name: "hot", About: "1 key, one sender",
		Load:    Load{Keys: 1, Senders: 1},
		Targets: []Target{faster(2, perKey...), {Metric: AllocsPerOp, Bound: 0.01}},
	}, {
		Name: "warm-1k", About: "1,000 keys",
		Load:    Load{Keys: 1000},
		Targets: []Target{faster(1, perKey...), {Metric: AllocsPerOp, Bound: 0.01}},
	}, {
		Name: "batch-1k", About: "1,000 keys, 256 messages to a call where an engine has such a call", Runs: 3,
		Load:    Load{Keys: 1000, Batch: 256},
		Targets: []Target{faster(2, perKey...)},
	}, {
		Name: "ask", About: "request and reply, 64 callers", Runs: 3,
		Load:    Load{Keys: 1000, Senders: 64, Ask: true},
		Targets: []Target{faster(2, ProtoActor)},
	}, {
		Name: "slow-key", About: "1,000 keys at a fixed rate, 10 of them sleep 20 ms; latency is the others'", Runs: 3,
		Load:    Load{Keys: 1000, SlowKeys: 10, SlowCost: 20 * time.Millisecond, Rate: 20_000, Duration: 750 * time.Millisecond},
		Targets: []Target{{Metric: P99, Peers: []string{Lanes}, Bound: 0.1}},
	}, {
		Name: "chain", About: "handlers send each message on 4 times, with 1,000 keys at each hop; the rate is of chains", Runs: 3,
		Load: Load{Keys: 1000, Hops: 4},
	}, {
		Name: "retry", About: "1,000 keys, 1% of messages fail once and are retried in place", Runs: 3,
		Load: Load{Keys: 1000, Failing: 0.01},
	}, {
		Name: "blocking", About: "10,000 keys, the handler sleeps 1 ms", Runs: 3,
		// A run ends with its deepest mailbox, which at 1 ms a message would be much of a short one.
		Load:    Load{Keys: 10_000, Cost: traffic.Fixed(time.Millisecond), Duration: 1500 * time.Millisecond},
		Targets: []Target{faster(1, perKey...), faster(10, Lanes)},
	}, {
		Name: "cold", About: "100,000 keys, one message each", Runs: 3,
		Load:    Load{Keys: 100_000, Cold: true},
		Targets: []Target{faster(2, perKey...), {Metric: BytesPerKey, Peers: perKey, Bound: 0.5}},
	}, {
		Name: "warm-100k", About: "100,000 keys", Runs: 3,
		Load:    Load{Keys: 100_000},
		Targets: []Target{faster(5, perKey...)},
	}, {
		Name: "warm-1m", About: "1,000,000 keys", Runs: 2,
		Load:    Load{Keys: 1_000_000, Messages: 500_000, Tuning: Tuning{MaxResident: 2_000_000}},
		Targets: []Target{faster(3, perKey...)},
	}}
}
