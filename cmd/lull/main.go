// Command lull measures and models lull, and inspects a running service.
package main

import (
	"context"
	"io"
	"os"

	"github.com/alecthomas/kong"

	"github.com/lull-go/lull/internal/version"
	"github.com/lull-go/lull/shutdown"
)

// commands lists the subcommands. Each has a file of its own, and a Run method that may take a
// context.Context, which ends at the first signal, and an io.Writer for its output.
type commands struct {
	Version version.Flag `help:"Print the version."`

	Bench  benchCommand  `cmd:"" help:"Measure lull beside other ways to handle messages in order per key."`
	Model  modelCommand  `cmd:"" help:"Try retry, breaker, restart and stop settings against simulated faults."`
	Status statusCommand `cmd:"" help:"Show a running service's phase, rates, mailboxes and lag."`
	Keys   keysCommand   `cmd:"" help:"List a running service's stuck or hot keys, and retry or dead-letter a stuck one."`
	DLQ    dlqCommand    `cmd:"" name:"dlq" help:"List, read and redrive a running service's dead letters."`
	Schema schemaCommand `cmd:"" help:"Print the tables or indexes that a store creates on first use."`
}

func main() {
	ctx, stop := shutdown.OnSignal(context.Background())
	defer stop()
	parser := newParser(ctx, os.Stdout)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(command.Run())
}

func newParser(ctx context.Context, out io.Writer) *kong.Kong {
	return kong.Must(new(commands),
		kong.Name("lull"),
		kong.Description("Tools for lull, the Go runtime with an actor per key and a stop that loses nothing."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Writers(out, os.Stderr),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.BindTo(out, (*io.Writer)(nil)),
	)
}
