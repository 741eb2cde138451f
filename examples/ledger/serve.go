package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// listening begins the line that serve prints once it is ready. The URL follows.
const listening = "ledger: listening on "

type serveCommand struct {
	Listen          string        `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Address to serve on (default: ${default})."`
	Data            string        `default:"data" placeholder:"DIR" help:"Folder for the database and the dead letters, created if need be (default: ${default})."`
	ShutdownTimeout time.Duration `default:"25s" help:"Longest time that a stop may take before it is forced."`
	QuietPeriod     time.Duration `default:"100ms" help:"How long a stop must see no work before it refuses more. 0 means no wait."`
}

func (c *serveCommand) Validate() error {
	if c.QuietPeriod < 0 || c.QuietPeriod >= c.ShutdownTimeout {
		return errors.New("--quiet-period must be at least 0 and shorter than --shutdown-timeout")
	}
	return nil
}

func (c *serveCommand) Run(ctx context.Context) error {
	if err := os.MkdirAll(c.Data, 0o700); err != nil {
		return fmt.Errorf("create the --data folder: %w", err)
	}
	var api *httpintake.Intake
	root := supervisor.New(supervisor.Config{
		StopTimeout: c.ShutdownTimeout,
		QuietPeriod: cmp.Or(c.QuietPeriod, supervisor.NoQuietPeriod),
		Observer: func(e supervisor.Event) {
			if e.Type == supervisor.PhaseChanged && e.Phase == shutdown.Running {
				fmt.Printf("%shttp://%s\n", listening, api.Addr())
			}
		},
	})

	store := sqlstore.OpenSQLite(root, filepath.Join(c.Data, "ledger.db"))
	behavior := accountBehavior
	behavior.Actors.DeadLetters = deadletter.OpenFile(root, filepath.Join(c.Data, "dead-letters.jsonl"))
	accounts := aggregate.New(root, "account", store, behavior)
	api = httpintake.New(root, &http.Server{Addr: c.Listen, Handler: routes(accounts)})

	report, err := root.Run(ctx)
	fmt.Println(report)
	return err
}
