package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/lull-go/lull/examples/internal/admin"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/mongostore"
	"github.com/lull-go/lull/resources/eventstore/redisstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

// listening begins the line that serve prints once it is ready. The URL follows.
const listening = "ledger: listening on "

type serveCommand struct {
	Listen          string        `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Address to serve on (default: ${default})."`
	Data            string        `default:"data" placeholder:"DIR" help:"Folder for the database and the dead letters, created if need be (default: ${default})."`
	Store           string        `placeholder:"URL" help:"Event store, as a postgres://, mongodb:// or redis:// URL (default: SQLite in DIR)."`
	Admin           string        `placeholder:"ADDR" help:"Address for the live page and /metrics, such as 127.0.0.1:9090. The page's actions need the token in LULL_ADMIN_TOKEN."`
	ShutdownTimeout time.Duration `default:"25s" help:"Longest time that a stop may take before it is forced."`
	QuietPeriod     time.Duration `default:"100ms" help:"How long a stop must see no work before it refuses more. 0 means no wait."`
	Brokers         brokerFlags   `embed:"" group:"Brokers"`
}

func (c *serveCommand) Validate() error {
	if c.QuietPeriod < 0 || c.QuietPeriod >= c.ShutdownTimeout {
		return errors.New("--quiet-period must be at least 0 and shorter than --shutdown-timeout")
	}
	return c.Brokers.check()
}

func (c *serveCommand) Run(ctx context.Context) error {
	if err := os.MkdirAll(c.Data, 0o700); err != nil {
		return fmt.Errorf("create the --data folder: %w", err)
	}
	root, operators, err := admin.NewRoot(c.Admin, supervisor.Config{
		StopTimeout: c.ShutdownTimeout,
		QuietPeriod: cmp.Or(c.QuietPeriod, supervisor.NoQuietPeriod),
	})
	if err != nil {
		return err
	}
	store, err := c.openStore(root)
	if err != nil {
		return err
	}
	ledger := newLedger(root, store, deadletter.OpenFile(root, filepath.Join(c.Data, "dead-letters.jsonl")))
	if err := c.Brokers.connect(ctx, root, store, ledger.accounts); err != nil {
		return err
	}
	api := httpintake.New(root, &http.Server{Addr: c.Listen, Handler: ledger.routes()})

	var banner sync.WaitGroup
	banner.Go(func() {
		select {
		case <-root.Started():
			fmt.Printf("%shttp://%s\n", listening, api.Addr())
			if operators != nil {
				fmt.Printf("ledger: admin page on http://%s\n", operators.Addr())
			}
		case <-root.Done():
		}
	})
	report, err := root.Run(ctx)
	banner.Wait()
	fmt.Println(report)
	return err
}

func (c *serveCommand) openStore(root *supervisor.Root) (eventstore.LogStore, error) {
	if c.Store == "" {
		return sqlstore.OpenSQLite(root, filepath.Join(c.Data, "ledger.db")), nil
	}
	switch scheme, _, _ := strings.Cut(c.Store, "://"); scheme {
	case "postgres", "postgresql":
		return sqlstore.OpenPostgres(root, c.Store), nil
	case "mongodb", "mongodb+srv":
		return mongostore.Open(root, c.Store), nil
	case "redis", "rediss":
		return redisstore.Open(root, c.Store), nil
	}
	return nil, errors.New("--store must begin with postgres://, mongodb:// or redis://")
}
