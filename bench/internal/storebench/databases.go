package storebench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/resources/eventstore/mongostore"
	"github.com/lull-go/lull/resources/eventstore/redisstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

// database is one sort of store, as lull and as the peers open it.
type database struct {
	name, about string
	// variable holds a server's address. Without one, at is a file in an empty folder.
	variable string
	speedup  float64 // lull's target, against the direct peer
	store    func(root *supervisor.Root, at string) eventstore.Store
	table    func(ctx context.Context, at string) (table, error)
}

// databases are those that keep their data. Each gets a workload for its rate and one for latency.
var databases = []database{sqlite, {
	name: "postgres", about: "PostgreSQL", variable: "LULL_TEST_POSTGRES", speedup: 3, table: openPostgres,
	store: func(root *supervisor.Root, at string) eventstore.Store { return sqlstore.OpenPostgres(root, at) },
}, {
	name: "mongo", about: "MongoDB", variable: "LULL_TEST_MONGO", speedup: 3, table: openMongo,
	store: func(root *supervisor.Root, at string) eventstore.Store { return mongostore.Open(root, at) },
}, {
	name: "redis", about: "Redis", variable: "LULL_TEST_REDIS", speedup: 3, table: openRedis,
	store: func(root *supervisor.Root, at string) eventstore.Store { return redisstore.Open(root, at) },
}}

var sqlite = database{
	name: "sqlite", about: "SQLite with synchronous=FULL", speedup: 5, table: openSQLite,
	store: func(root *supervisor.Root, at string) eventstore.Store { return sqlstore.OpenSQLite(root, at) },
}

var (
	memory = inProcess("memory", "the memory store", func() eventstore.Driver { return new(memstore.Database) })
	slow   = inProcess("slow", "a store that takes 1 ms a write", func() eventstore.Driver { return new(slowDriver) })
)

func inProcess(name, about string, driver func() eventstore.Driver) database {
	return database{
		name: name, about: about,
		store: func(root *supervisor.Root, _ string) eventstore.Store {
			return eventstore.New(root, name, driver(), eventstore.Limits{})
		},
		table: func(context.Context, string) (table, error) { return driverTable{driver()}, nil },
	}
}

type slowDriver struct{ memstore.Database }

func (d *slowDriver) Append(ctx context.Context, batch []eventstore.Append, results []error) error {
	time.Sleep(time.Millisecond)
	return d.Database.Append(ctx, batch, results)
}

func (db database) present() error {
	if db.variable != "" && os.Getenv(db.variable) == "" {
		return fmt.Errorf("%w: set %s to the address of a server that it may fill", bench.ErrSkipped, db.variable)
	}
	return nil
}

// locate returns where one run keeps its data.
func (db database) locate() (at string, release func() error, _ error) {
	if db.variable != "" {
		return os.Getenv(db.variable), func() error { return nil }, nil
	}
	dir, err := os.MkdirTemp("", "lull-bench-")
	return filepath.Join(dir, "events.db"), func() error { return os.RemoveAll(dir) }, err
}

// afresh gives one run a place for its data.
func (db database) afresh(run func(at string) (bench.Sample, error)) (bench.Sample, error) {
	at, release, err := db.locate()
	if err != nil {
		return bench.Sample{}, err
	}
	sample, err := run(at)
	return sample, cmp.Or(err, release())
}
