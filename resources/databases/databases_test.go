package databases_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources/databases"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBroken = errors.New("broken")

// connector notes its connections and its closing in a journal.
type connector struct {
	driver.Connector
	name    string
	journal *[]string
	fault   func(context.Context) error
}

type connection struct{ driver.Conn }

func (connection) Close() error { return nil }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	if c.fault != nil {
		return nil, c.fault(ctx)
	}
	*c.journal = append(*c.journal, "open "+c.name)
	return connection{}, nil
}

func (c connector) Close() error {
	*c.journal = append(*c.journal, "close "+c.name)
	return nil
}

func TestDatabasesOpenInOrderAndOwnedOnesCloseOnceInReverse(t *testing.T) {
	all := []string{"open default", "open a", "open b", "open injected"}
	start := func(root *supervisor.Root) error { return root.Start(context.Background()) }
	stop := func(root *supervisor.Root) error { _, err := root.Stop(context.Background()); return err }
	for name, c := range map[string]struct {
		fault  func(context.Context) error
		end    func(*supervisor.Root) error
		opened []string
		want   error
	}{
		"clean stop":        {opened: all, end: func(r *supervisor.Root) error { return errors.Join(start(r), stop(r)) }},
		"force":             {opened: all, end: func(r *supervisor.Root) error { err := start(r); _, _ = r.Force(); return err }},
		"stop before start": {end: stop},
		"failed start":      {opened: all[:2], end: start, want: errBroken, fault: func(context.Context) error { return errBroken }},
		"slow start": {opened: all[:2], end: start, want: supervisor.ErrStartTimeout, fault: func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Millisecond)
			return ctx.Err()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fakeclock.Test(t, func(t *testing.T) {
				var journal []string
				root := supervisor.New(supervisor.Config{})
				injected := sql.OpenDB(connector{name: "injected", journal: &journal})
				defer func() { require.NoError(t, injected.Close()) }()
				registry := databases.New(root, databases.Source{Connector: connector{name: "default", journal: &journal}})
				registry.Add("a", databases.Source{Connector: connector{name: "a", journal: &journal}})
				registry.Add("b", databases.Source{Connector: connector{name: "b", journal: &journal, fault: c.fault}})
				registry.Add("injected", databases.Source{DB: injected})
				require.Empty(t, journal)

				require.ErrorIs(t, c.end(root), c.want)
				time.Sleep(time.Minute)
				require.Equal(t, append(append([]string{}, c.opened...), "close b", "close a", "close default"), journal)
				found, ok := registry.Named("injected")
				require.True(t, ok)
				require.Same(t, injected, found)
			})
		})
	}
}

func TestMistakesComeBackFromStartAndTheirHandlesAreSafeToUse(t *testing.T) {
	root := supervisor.New(supervisor.Config{})
	good := databases.Source{Driver: "sqlite", DSN: ":memory:"}
	registry := databases.New(root, databases.Source{Driver: "missing", DSN: "hunter2"})
	registry.Add("empty", databases.Source{})
	registry.Add("both", databases.Source{Driver: "sqlite", Connector: connector{}})
	registry.Add("", good)
	registry.Add("twin", good)
	registry.Add("twin", good)
	require.ErrorContains(t, registry.Default().PingContext(t.Context()), "unknown driver")
	_, ok := registry.Named("other")
	require.False(t, ok)

	err := root.Start(t.Context())
	require.ErrorIs(t, err, supervisor.ErrInvalid)
	for _, want := range []string{
		`default database: sql: unknown driver "missing"`, "database empty: set exactly one", "database both: set exactly one",
		"the name is empty", "database twin: it is registered twice",
	} {
		require.ErrorContains(t, err, want)
	}
	require.NotContains(t, err.Error(), "hunter2")
}
