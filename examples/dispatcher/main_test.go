package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/bench"
)

func TestTheDispatcherPassesTheChecks(t *testing.T) {
	load := bench.Dispatch{Load: bench.Load{Keys: 3, Senders: 4, Messages: 10_000}}
	report, err := bench.Run(t.Context(), bench.Options{Runs: 1}, load.On(bench.Engine{Name: "locks", Open: open}))
	require.NoError(t, err)
	require.Zero(t, report.Results[0].Rows[0].Faults())
}
