// Package databases is a registry of a service's SQL databases: a default one, and others by name.
//
// Start-up connects to each in turn, within its timeout. However the runtime ends, it closes the
// named ones in reverse and then the default, after everything that was registered later.
package databases

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

// Source says where a database comes from. Set exactly one of Driver, Connector and DB.
type Source struct {
	// Driver and DSN are the arguments of [sql.Open]. The runtime closes the handle.
	Driver, DSN string
	// Connector is the argument of [sql.OpenDB]. The runtime closes the handle, and with it the
	// connector, if that has a Close method.
	Connector driver.Connector
	// DB is the caller's handle. Start-up checks that it answers, and it is never closed.
	DB *sql.DB
}

// Registry holds the handles. It is safe for concurrent use.
type Registry struct {
	root *supervisor.Root
	main *sql.DB

	mu    sync.Mutex
	named map[string]*sql.DB
}

// New returns a registry with its default database. Create it before whatever uses its handles.
func New(root *supervisor.Root, source Source) *Registry {
	return &Registry{root: root, main: register(root, "default database", source, new(settings.Check)), named: map[string]*sql.DB{}}
}

// Add registers another database, before Start, and returns its handle.
func (r *Registry) Add(name string, source Source) *sql.DB {
	r.mu.Lock()
	defer r.mu.Unlock()
	var check settings.Check
	check.Require(name != "", "the name is empty")
	check.Require(r.named[name] == nil, "it is registered twice: names must be unique")
	r.named[name] = register(r.root, "database "+name, source, &check)
	return r.named[name]
}

// Default returns the default database. Like every handle here it is never nil, so it can be sized
// and passed on before Start, which reports any mistake in its source.
func (r *Registry) Default() *sql.DB { return r.main }

// Named returns the database that was added under name, if there is one.
func (r *Registry) Named(name string) (db *sql.DB, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	db, ok = r.named[name]
	return db, ok
}

func register(root *supervisor.Root, name string, source Source, check *settings.Check) *sql.DB {
	db, err := source.handle()
	if err != nil {
		check.Add("", err)
		db = sql.OpenDB(unusable{err})
	}
	resource := resources.Resource{Name: name, Validate: check.Err, Open: db.PingContext}
	if db != source.DB {
		resource.Close = func(context.Context) error { return db.Close() }
	}
	resources.Add(root, resource)
	return db
}

// handle makes no connection.
func (s Source) handle() (*sql.DB, error) {
	switch s.form() {
	case form{driver: true}, form{driver: true, dsn: true}:
		return sql.Open(s.Driver, s.DSN)
	case form{connector: true}:
		return sql.OpenDB(s.Connector), nil
	case form{db: true}:
		return s.DB, nil
	}
	return nil, errors.New("set exactly one of Driver (with its DSN), Connector and DB")
}

// form is which of a source's fields are set.
type form struct{ driver, dsn, connector, db bool }

func (s Source) form() form {
	return form{s.Driver != "", s.DSN != "", s.Connector != nil, s.DB != nil}
}

// unusable stands behind the handle of a source that has a mistake.
type unusable struct{ mistake error }

func (u unusable) Connect(context.Context) (driver.Conn, error) { return nil, u.mistake }
func (u unusable) Open(string) (driver.Conn, error)             { return nil, u.mistake }
func (u unusable) Driver() driver.Driver                        { return u }
