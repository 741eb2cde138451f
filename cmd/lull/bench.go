package main

import (
	"context"
	"io"
	"slices"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/brokerbench"
	"github.com/lull-go/lull/bench/cli"
	"github.com/lull-go/lull/bench/keybench"
	"github.com/lull-go/lull/bench/storebench"
)

type benchCommand struct{ cli.Command }

func (c *benchCommand) Run(ctx context.Context, out io.Writer) error {
	return c.Execute(ctx, out, cli.Additions{Workloads: otherWorkloads()})
}

// otherWorkloads lists the named workloads that are not about dispatch. They are joined here so that
// package bench imports no broker or database.
func otherWorkloads() []bench.Workload {
	return slices.Concat(
		brokerbench.Kafka(),
		brokerbench.Redis(),
		brokerbench.SQS(),
		storebench.Workloads(),
		keybench.Workloads(),
	)
}
