//go:build integration

// Package kafkaserver gives a test a Kafka cluster. It stands apart from package servers because a
// broker is slow to compile.
package kafkaserver

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lull-go/lull/integration/internal/servers"
)

// minSession lets a test see a dead member leave its group quickly.
const minSession = 100 * time.Millisecond

// Cluster is a running cluster. Call its methods from the test's goroutine.
type Cluster struct {
	// Brokers holds each broker's host and port.
	Brokers []string
	// Fake is the in-process cluster, for injecting faults. It is nil for a cluster from the
	// environment and after Kill.
	Fake *kfake.Cluster

	t    testing.TB
	opts []kfake.Opt
}

// Kafka returns the cluster at $LULL_TEST_KAFKA, a list of brokers with commas between, or else a
// [Private] one.
func Kafka(t testing.TB) *Cluster {
	t.Helper()
	if given := os.Getenv("LULL_TEST_KAFKA"); given != "" {
		return &Cluster{Brokers: strings.Split(given, ","), t: t}
	}
	return Private(t)
}

// Private starts one in-process broker, which ends with the test. It keeps its data in memory
// unless opts has kfake.DataDir(t.TempDir()), which a test that restarts it needs.
func Private(t testing.TB, opts ...kfake.Opt) *Cluster {
	t.Helper()
	port, err := strconv.Atoi(servers.Port(t))
	require.NoError(t, err)
	c := &Cluster{t: t, opts: slices.Concat([]kfake.Opt{kfake.Ports(port), kfake.GroupMinSessionTimeout(minSession)}, opts)}
	c.Restart()
	t.Cleanup(c.Kill)
	return c
}

// Kill closes the broker and its connections. Its port is kept.
func (c *Cluster) Kill() {
	c.t.Helper()
	require.NotEmpty(c.t, c.opts, "this cluster comes from the environment: ask for one with kafkaserver.Private")
	if c.Fake != nil {
		c.Fake.Close()
		c.Fake = nil
	}
}

// Restart kills the broker if it is running, and starts it on the same port.
func (c *Cluster) Restart() {
	c.t.Helper()
	c.Kill()
	fake, err := kfake.NewCluster(c.opts...)
	require.NoError(c.t, err)
	c.Fake, c.Brokers = fake, fake.ListenAddrs()
}

// Topic creates a topic with a fresh name, and returns the name.
func (c *Cluster) Topic(partitions int32) string {
	c.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...))
	require.NoError(c.t, err)
	defer client.Close()

	topic := kmsg.NewCreateTopicsRequestTopic()
	topic.Topic, topic.NumPartitions, topic.ReplicationFactor = servers.Name(), partitions, -1
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(context.Background(), client)
	require.NoError(c.t, err)
	require.NoError(c.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	return topic.Topic
}
