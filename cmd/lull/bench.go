package main

import (
	"context"
	"io"

	"github.com/lull-go/lull/bench/suite"
	"github.com/lull-go/lull/internal/benchcli"
)

type benchCommand struct{ benchcli.Command }

func (c *benchCommand) Run(ctx context.Context, out io.Writer) error {
	return c.Execute(ctx, out, benchcli.Additions{Workloads: suite.Workloads()})
}
