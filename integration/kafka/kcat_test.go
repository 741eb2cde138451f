//go:build integration

// Package kafka_test checks the Kafka intake and producer against librdkafka, through kcat: as a
// client, and as a second implementation of the broker.
package kafka_test

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/integration/internal/servers/kafkaserver"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/supervisor"
)

const (
	keys, perKey = 10, 20
	// padding is there because librdkafka compresses only what gets smaller.
	padding = "................................................................"
)

type topic struct {
	brokers []string
	name    string
}

// onEachBroker runs a check on a new topic of four partitions.
func onEachBroker(t *testing.T, check func(*testing.T, topic)) {
	t.Parallel()
	t.Run("cluster", func(t *testing.T) {
		cluster := kafkaserver.Kafka(t)
		check(t, topic{cluster.Brokers, cluster.Topic(4)})
	})
	t.Run("librdkafka's mock", func(t *testing.T) { check(t, mockTopic(t)) })
}

// mockTopic starts the cluster that is built into librdkafka. It replaces the address given.
func mockTopic(t *testing.T) topic {
	cmd := exec.CommandContext(t.Context(), servers.Tool(t, "kcat"),
		"-b", "127.0.0.1:"+servers.Port(t), "-X", "test.mock.num.brokers=3", "-C", "-t", "keep", "-o", "end")
	logs, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	announcement := regexp.MustCompile(`replaced with (\S+)`)
	for lines := bufio.NewScanner(logs); lines.Scan(); {
		if found := announcement.FindStringSubmatch(lines.Text()); found != nil {
			mock := topic{strings.Split(found[1], ","), servers.Name()}
			mock.kcat(t, "", "-L") // asking after a topic makes it
			return mock
		}
	}
	t.Fatal("kcat ended without naming its mock cluster")
	return topic{}
}

func (to topic) kcat(t *testing.T, input string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(kafkatest.Patience(t), servers.Tool(t, "kcat"), append(args, "-q", "-b", strings.Join(to.brokers, ","), "-t", to.name)...)
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	output, err := cmd.Output()
	require.NoError(t, err, complaints.String())
	return string(output)
}

// write has kcat publish a round of numbered records on every key.
func (to topic) write(t *testing.T, round int, codec string) {
	var input strings.Builder
	for i := range keys * perKey {
		fmt.Fprintf(&input, "k%d:%d%s\n", i%keys, round*perKey+i/keys, padding)
	}
	to.kcat(t, input.String(), "-P", "-K:", "-z", codec, "-H", "codec="+codec, "-X", "enable.idempotence=true")
}

// serve runs a member until it has handled n records, and returns each key's.
func (to topic) serve(t *testing.T, n int, refused string) map[string][]intake.Record {
	root, handled := kafkatest.Root(t, supervisor.Config{}), make(chan intake.Record, 2*n)
	kind := actors.New(root, "order", func(key string) actors.Func[intake.Record, struct{}] {
		return func(_ context.Context, r intake.Record) (_ struct{}, err error) {
			if key == refused {
				return struct{}{}, fmt.Errorf("%s is refused", key)
			}
			handled <- r
			return struct{}{}, nil
		}
	}, actors.Config{})
	kafkaintake.New(root, kafkaintake.Config{Brokers: to.brokers, Topics: []string{to.name}, Group: to.name, SessionTimeout: 6 * time.Second},
		intake.To(kind, func(r *intake.Record) (intake.Record, error) { return *r, nil }))
	patience := kafkatest.Patience(t)
	require.NoError(t, root.Start(patience))
	byKey := map[string][]intake.Record{}
	for i := range n {
		select {
		case r := <-handled:
			byKey[r.Key] = append(byKey[r.Key], r)
		case <-patience.Done():
			t.Fatalf("%d of %d records were handled", i, n)
		}
	}
	_, err := root.Stop(patience)
	require.NoError(t, err)
	require.Empty(t, handled, "more was handled than was due")
	return byKey
}

func requireNumbered(t *testing.T, records []intake.Record, from, to int) {
	t.Helper()
	require.Len(t, records, to-from)
	for i, r := range records {
		require.Equal(t, strconv.Itoa(from+i)+padding, string(r.Value), r.Source())
	}
}

func TestWhatKcatWritesIsHandledInOrder(t *testing.T) {
	onEachBroker(t, func(t *testing.T, to topic) {
		codecs := []string{"none", "gzip", "snappy", "lz4", "zstd"}
		for round, codec := range codecs {
			to.write(t, round, codec)
		}
		for _, records := range to.serve(t, len(codecs)*keys*perKey, "") {
			requireNumbered(t, records, 0, len(codecs)*perKey)
			for i, r := range records {
				require.Equal(t, codecs[i/perKey], r.Header("codec"))
			}
		}
	})
}

func TestASuccessorHandlesOnlyWhatWasLeft(t *testing.T) {
	onEachBroker(t, func(t *testing.T, to topic) {
		to.write(t, 0, "none")
		to.serve(t, (keys-1)*perKey, "k0")
		to.write(t, 1, "none")
		for key, records := range to.serve(t, (keys+1)*perKey, "") {
			if key == "k0" {
				requireNumbered(t, records, 0, 2*perKey)
			} else {
				requireNumbered(t, records, perKey, 2*perKey)
			}
		}
	})
}

func TestKcatReadsWhatTheProducerWroteWhereJavaWouldPutIt(t *testing.T) {
	onEachBroker(t, func(t *testing.T, to topic) {
		root := kafkatest.Root(t, supervisor.Config{})
		var producers []*producer.Producer
		for _, codec := range []kafka.Compression{0, kafka.Gzip, kafka.Snappy, kafka.Lz4, kafka.Zstd} {
			producers = append(producers, kafkaproducer.New(root, kafkaproducer.Config{Brokers: to.brokers, Topic: to.name, Compression: codec}))
		}
		require.NoError(t, root.Start(t.Context()))
		want := map[string][]string{}
		for i := range keys {
			key := "k" + strconv.Itoa(i)
			for codec, p := range producers {
				id := fmt.Sprint(key, "/", codec)
				require.NoError(t, p.Publish(t.Context(), producer.Message{Key: key, Value: []byte(padding), ID: id}))
				want[key] = append(want[key], padding+" message-id="+id)
			}
			to.kcat(t, key+":kcat's\n", "-P", "-K:", "-X", "partitioner=murmur2_random")
			want[key] = append(want[key], "kcat's ")
		}

		got, partitions := map[string][]string{}, map[string]bool{}
		for line := range strings.Lines(to.kcat(t, "", "-C", "-e", "-X", "check.crcs=true", "-f", "%k %p %s %h\n")) {
			fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
			got[fields[0]], partitions[fields[0]+" "+fields[1]] = append(got[fields[0]], fields[2]), true
		}
		require.Equal(t, want, got)
		require.Len(t, partitions, keys, "each key is in one partition")
	})
}
