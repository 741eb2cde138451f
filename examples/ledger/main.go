// Command ledger is an event-sourced bank that can be stopped under load and loses nothing.
//
// Read account.go, transfer.go and totals.go for the domain, routes.go for the HTTP API, and
// serve.go and brokers.go for the wiring.
package main

import (
	"context"
	"os"

	"github.com/alecthomas/kong"

	"github.com/lull-go/lull/internal/version"
	"github.com/lull-go/lull/shutdown"
)

type commands struct {
	Version version.Flag `help:"Print the version."`

	Serve serveCommand `cmd:"" help:"Serve the ledger over HTTP. A signal stops it gracefully, and a second forces it."`
	Demo  demoCommand  `cmd:"" help:"Stop a ledger under load, restart it and check every balance."`
}

func main() {
	ctx, stop := shutdown.OnSignal(context.Background())
	defer stop()
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	command := kong.Parse(new(commands),
		kong.Name("ledger"),
		kong.Description("An event-sourced bank, built on lull."),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	command.FatalIfErrorf(command.Run())
}
