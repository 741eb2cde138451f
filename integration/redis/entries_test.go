//go:build integration

package redis_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/redisproducer"
	"github.com/lull-go/lull/supervisor"
)

func (r *rig) startProducer(cfg redisproducer.Config) *producer.Producer {
	root := r.newRoot()
	p := redisproducer.New(root, cfg)
	require.NoError(r, root.Start(r.Context()))
	return p
}

// cli runs redis-cli, and returns the lines that it prints.
func (r *rig) cli(args ...string) []string {
	args = append([]string{"--no-auth-warning", "-u", r.server.URL}, args...)
	out, err := exec.CommandContext(r.Context(), servers.Tool(r, "redis-cli"), args...).CombinedOutput()
	require.NoError(r, err, "%s", out)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestEntriesWrittenByRedisCLIAreHandled(t *testing.T) {
	r := newRig(t, 1)
	origins := make(chan actors.Origin, 3)
	r.start(setup{before: func(ctx context.Context, _ string, _ int) error {
		origin, _ := actors.OriginOf(ctx)
		origins <- origin
		return nil
	}})

	id := r.cli("XADD", r.streams[0], "*", "tag", "x", "value", "7", "tag", "Zürich\r\n", "key", "a")[0]
	got := <-origins
	require.Equal(t, actors.Origin{
		ID: got.ID, Intake: got.Intake, Sent: got.Sent, Source: "redis " + r.streams[0] + "@" + id, Key: "a", Payload: []byte("7"),
		Headers: []actors.Header{{Name: "tag", Value: []byte("x")}, {Name: "tag", Value: []byte("Zürich\r\n")}},
	}, got)

	r.cli("XADD", r.streams[0], "18446744073709551615-1", "value", "8")
	got = <-origins
	require.Empty(t, got.Key)
	require.Equal(t, "8", string(got.Payload))
}

func TestRedisCLIReadsWhatTheProducerWrote(t *testing.T) {
	r := newRig(t, 1)
	p := r.startProducer(redisproducer.Config{Addr: r.server.URL, Streams: r.streams})
	require.NoError(t, p.Publish(t.Context(), producer.Message{
		Key: "a", Value: []byte("7"), ID: "id-1", Headers: []actors.Header{{Name: "tenant", Value: []byte("acme")}},
	}))
	require.Equal(t, []string{"key", "a", "value", "7", "tenant", "acme", "message-id", "id-1"}, r.cli("XRANGE", r.streams[0], "-", "+")[1:])
}

func TestADeadLetterKeepsItsKeyHeadersOriginErrorAndAttempts(t *testing.T) {
	r, dead := newRig(t, 1), servers.Name()
	r.start(setup{sink: func(root *supervisor.Root) actors.DeadLetterSink {
		return redisproducer.New(root, redisproducer.Config{Addr: r.server.URL, Streams: []string{dead}}).DeadLetters()
	}})
	id := r.cli("XADD", r.streams[0], "*", "key", "a", "value", "seven", "tenant", "acme")[0]
	r.publish("a")
	r.requireEachOnceInOrder()

	letters := r.admin.XRange(t.Context(), dead, "-", "+").Val()
	require.Len(t, letters, 1)
	require.Subset(t, letters[0].Values, map[string]any{"key": "a", "value": "seven", "tenant": "acme"})
	require.Regexp(t, `"source":"redis `+r.streams[0]+"@"+id+`","intake":"redis `+r.streams[0]+` as group","error":"malformed.*"attempts":1`, letters[0].Values[producer.DeadLetterHeader])
}
