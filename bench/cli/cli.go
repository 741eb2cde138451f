// Package cli is the command line of `lull bench`, for your own program to run with its own engines.
package cli

import (
	"context"
	"os"

	"github.com/alecthomas/kong"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/internal/benchcli"
	"github.com/lull-go/lull/shutdown"
)

// Main runs `lull bench` on the program's arguments, with these engines beside the built-in ones.
// It exits with a status other than 0 after an error, or if an engine fails a check.
func Main(own ...bench.Engine) {
	ctx, stop := shutdown.OnSignal(context.Background())
	defer stop()
	var c benchcli.Command
	parsed := kong.Parse(&c, kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	parsed.FatalIfErrorf(c.Execute(ctx, os.Stdout, benchcli.Additions{Engines: own}))
}
