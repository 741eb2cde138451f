package sqlstore_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/sqltest"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

func TestPostgresStartUpNamesTheCauseButNoPassword(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close() //nolint:errcheck // nothing was written
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	addr := listener.Addr().String()

	for url, cause := range map[string]string{
		"postgres://u:sesame@" + addr + "/db":                        addr + "/db",
		"postgres://u@" + addr + "/db?password=sesame":               addr + "/db",
		"postgres://u:sesame@" + addr + "/db?sslmode=perhaps":        "sslmode",
		"postgres://u:sesame@" + addr + "/db?sslrootcert=absent.pem": "absent.pem",
		"postgres://u:sesame%zz@" + addr + "/db":                     "percent-encoded",
		"postgres://u:sesame/sesame@" + addr + "/db":                 "port",
		"postgres://" + addr + "/sesame@" + addr + "/db":             "percent-encoded",
		"host=127.0.0.1 password='sesame":                            "not valid",
	} {
		err := sqltest.Opener(func(root *supervisor.Root) *sqlstore.Store { return sqlstore.OpenPostgres(root, url) }).Refusal(t)
		require.ErrorContains(t, err, cause, url)
		require.NotContains(t, err.Error(), "sesame")
	}
}

func TestPostgresNeedsAURLOrADatabase(t *testing.T) {
	err := sqltest.Opener(func(root *supervisor.Root) *sqlstore.Store {
		sqlstore.NewPostgres(root, nil)
		return sqlstore.OpenPostgres(root, "")
	}).Refusal(t)
	require.ErrorContains(t, err, "the database is nil")
	require.ErrorContains(t, err, "the URL is empty")
}
