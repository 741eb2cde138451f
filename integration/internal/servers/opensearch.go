//go:build integration

package servers

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const openSearchVariable = "LULL_TEST_OPENSEARCH"

// OpenSearch returns the server at $LULL_TEST_OPENSEARCH, or a new single node with no plug-ins.
// It is slow to start.
func OpenSearch(t testing.TB, opts ...Option) *Server {
	t.Helper()
	return open(t, openSearchVariable, "http", opts, func(s *Server) {
		program := Tool(t, "opensearch")
		script, err := filepath.EvalSymlinks(program)
		require.NoError(t, err)
		cloneHome(t, filepath.Dir(filepath.Dir(script)), s.dir)
		s.dropRoot()

		s.env = append(s.env, "OPENSEARCH_TMPDIR="+s.dir, "OPENSEARCH_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1")
		for _, java := range []string{filepath.Join(program, "../../lib/jvm"), filepath.Join(script, "../../jdk")} {
			if _, err := os.Stat(java); err == nil { // conda's, or the one in its own archive
				s.env = append(s.env, "OPENSEARCH_JAVA_HOME="+java)
			}
		}
		s.command = []string{
			filepath.Join(s.dir, "bin", "opensearch"), "-Ediscovery.type=single-node",
			"-Enetwork.host=127.0.0.1", "-Ehttp.port=" + s.port, "-Etransport.port=" + Port(t),
			"-Ecluster.routing.allocation.disk.threshold_enabled=false",
		}
		s.answers = func(ctx context.Context) error {
			return get(ctx, s.URL+"/_cluster/health?wait_for_status=yellow&timeout=5s")
		}
	})
}

// cloneHome gives a node a home of its own, because OpenSearch writes beside its scripts.
func cloneHome(t testing.TB, from, to string) {
	t.Helper()
	for _, name := range []string{"bin", "config", "agent", "lib", "modules"} {
		require.NoError(t, os.CopyFS(filepath.Join(to, name), os.DirFS(filepath.Join(from, name))))
	}
	for _, name := range []string{"logs", "plugins"} {
		require.NoError(t, os.Mkdir(filepath.Join(to, name), 0o755))
	}
}
