package main

import (
	"context"
	"io"

	"github.com/lull-go/lull/bench/cli"
)

type benchCommand struct{ cli.Command }

func (c *benchCommand) Run(ctx context.Context, out io.Writer) error {
	return c.Execute(ctx, out)
}
