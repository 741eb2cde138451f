//go:build integration

package storebench_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/suite"
	"github.com/lull-go/lull/integration/internal/servers"
)

func TestTheWorkloadsOnServersRunWithoutFaults(t *testing.T) {
	for name, c := range map[string]struct {
		variable string
		start    func(testing.TB, ...servers.Option) *servers.Server
	}{
		"postgres": {"LULL_TEST_POSTGRES", servers.Postgres},
		"mongo":    {"LULL_TEST_MONGO", servers.Mongo},
		"redis":    {"LULL_TEST_REDIS", servers.Redis},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(c.variable, c.start(t).URL)
			chosen := slices.DeleteFunc(suite.Workloads(), func(w bench.Workload) bool { return !strings.HasSuffix(w.Name, "-"+name) })
			report, err := bench.Run(t.Context(), bench.Options{Runs: 1}, chosen...)
			require.NoError(t, err)
			require.Len(t, report.Results, 2)
			for _, result := range report.Results {
				for _, row := range result.Rows {
					require.Zero(t, row.Faults(), "%s on %s", row.Engine, result.Workload)
					require.Positive(t, row.Median(bench.OpsPerSec))
					t.Logf("%s on %s: %.0f/s", row.Engine, result.Workload, row.Median(bench.OpsPerSec))
				}
				t.Logf("%+v", result.Verdicts)
			}
		})
	}
}
