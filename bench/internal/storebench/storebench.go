// Package storebench holds the event-sourcing workloads of lull bench. They compare aggregates with
// the usual service, which takes a key's lock and makes one write for each command.
package storebench

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lull-go/lull/bench"
)

// The peers.
const (
	direct = "direct" // the usual service
	bare   = "bare"   // its write alone, with nothing loaded or decided
)

// Workloads returns the event-sourcing workloads, with lull's targets. One that needs a server is
// skipped unless the environment gives its address, and leaves its records there.
func Workloads() []bench.Workload {
	return workloads(load{keys: 1000, callers: 256, commands: 200_000, duration: 1500 * time.Millisecond}, 1_000_000, backlogs{lull: 45_000, peer: 3000})
}

func workloads(full load, events int, records backlogs) []bench.Workload {
	faster := func(times float64) bench.Target {
		return bench.Target{Metric: bench.OpsPerSec, Peers: []string{direct}, Bound: times}
	}
	hot, alone := full, full
	hot.keys, alone.keys, alone.callers = 1, 1, 1
	// With one key, a rate or a median settles sooner.
	hot.duration, alone.duration = full.duration*2/3, full.duration/3

	all := []bench.Workload{
		full.on(memory, "store-memory", direct, bench.Target{Metric: bench.AllocsPerOp, Bound: 10}),
		hot.on(slow, "store-hot", direct, faster(50)),
	}
	for _, db := range databases {
		all = append(all, full.on(db, "store-"+db.name, direct, faster(db.speedup)))
	}
	for _, db := range append([]database{memory}, databases...) {
		all = append(all, alone.on(db, "latency-"+db.name, bare, bench.Target{Metric: bench.P50, Peers: []string{bare}, Bound: 1.2}))
	}
	return append(all, coldLoad(events), rebuild(events), full.overHTTP(), fromKafka(full.keys, records))
}

// on returns the load as a workload on a database, for lull and one peer.
func (l load) on(db database, name, peer string, target bench.Target) bench.Workload {
	w := l.through(open, db, name, peer)
	w.Targets = []bench.Target{target}
	return w
}

// opener starts an engine on its data.
type opener func(ctx context.Context, db database, at, engine string) (service, error)

func (l load) through(open opener, db database, name, peer string) bench.Workload {
	run := func(ctx context.Context, engine string) (bench.Sample, error) {
		return db.afresh(func(at string) (bench.Sample, error) {
			s, err := open(ctx, db, at, engine)
			if err != nil {
				return bench.Sample{}, err
			}
			sample, err := l.run(ctx, s)
			return sample, cmp.Or(err, s.close())
		})
	}
	return bench.Workload{
		Name: name, About: fmt.Sprintf("%s, %s, %s", count(l.keys, "key"), count(l.callers, "caller"), db.about),
		Engines: []string{bench.Lull, peer}, Runs: 3,
		Prepare: func(context.Context) (bench.Trial, error) {
			return bench.Trial{Run: run, Settings: "default settings, random request ids"}, db.present()
		},
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func open(ctx context.Context, db database, at, engine string) (service, error) {
	if engine == bench.Lull {
		return startAggregates(ctx, db, at, bank())
	}
	t, err := db.table(ctx, at)
	if engine == bare {
		return &bareService{directService: directService{table: t}}, err
	}
	return &directService{table: t}, err
}
