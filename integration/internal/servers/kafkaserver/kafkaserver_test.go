//go:build integration

package kafkaserver_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/integration/internal/servers/kafkaserver"
)

func TestARestartedBrokerKeepsItsAddressAndRecords(t *testing.T) {
	cluster := kafkaserver.Private(t, kfake.DataDir(t.TempDir()))
	broker, topic := cluster.Brokers[0], cluster.Topic(1)
	kcat := func(input string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), servers.Tool(t, "kcat"), append(args, "-q", "-b", broker, "-t", topic)...)
		cmd.Stdin = strings.NewReader(input)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	kcat("kept\n", "-P")
	cluster.Restart()
	require.Equal(t, "kept\n", kcat("", "-C", "-c", "1", "-e"))
}
