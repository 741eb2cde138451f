//go:build integration

package servers

import (
	"context"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const postgresVariable = "LULL_TEST_POSTGRES"

// Postgres returns the server at $LULL_TEST_POSTGRES, or a new one. A new one's URL names the
// superuser postgres, who needs no password, and the database postgres.
func Postgres(t testing.TB, opts ...Option) *Server {
	t.Helper()
	return open(t, postgresVariable, "postgres", opts, func(s *Server) {
		postgres, err := filepath.EvalSymlinks(Tool(t, "postgres"))
		require.NoError(t, err)
		bin, data := filepath.Dir(postgres), filepath.Join(s.dir, "data")
		s.dropRoot()
		output, err := s.prepare(filepath.Join(bin, "initdb"), "--pgdata", data, "--auth", "trust",
			"--username", "postgres", "--encoding", "UTF8", "--no-locale", "--no-sync").CombinedOutput()
		require.NoError(t, err, "initdb: %s", output)

		s.URL = "postgres://postgres@" + s.Addr + "/postgres?sslmode=disable"
		s.command = []string{postgres, "-D", data, "-h", "127.0.0.1", "-p", s.port, "-k", ""}
		s.crash = syscall.SIGQUIT // SIGKILL would leave its backends and shared memory behind
		s.answers = func(ctx context.Context) error {
			return exec.CommandContext(ctx, filepath.Join(bin, "pg_isready"), "--dbname", s.URL).Run()
		}
	})
}
