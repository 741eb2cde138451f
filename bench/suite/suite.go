// Package suite holds the named workloads of `lull bench` that only lull and its own peers can run:
// brokers, stores, and very many keys. Unlike package bench, it links their clients.
package suite

import (
	"slices"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/brokerbench"
	"github.com/lull-go/lull/bench/internal/keybench"
	"github.com/lull-go/lull/bench/internal/storebench"
)

// Workloads returns them for [bench.Run], with lull's targets. One that needs a server is skipped
// unless the environment gives its address.
func Workloads() []bench.Workload {
	return slices.Concat(brokerbench.Kafka(), brokerbench.Redis(), brokerbench.SQS(), storebench.Workloads(), keybench.Workloads())
}
