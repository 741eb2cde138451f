// Package kafkaproducer publishes to a Kafka topic. It waits for all in-sync replicas, places keys
// as the Java client does, and sends a lone message at once.
package kafkaproducer

import (
	"cmp"
	"context"
	"crypto/tls"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/lull-go/lull/internal/kafkaclient"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// Config holds a producer's settings. It needs Topic, and one of Brokers, Client and Writer.
type Config struct {
	// Brokers are addresses, as host:port, through which to find the cluster.
	Brokers []string
	// TLS encrypts the connections. Default none.
	TLS *tls.Config
	// SASL authenticates them, with any kafka-go mechanism, such as plain's or scram's. Default none.
	SASL sasl.Mechanism
	// ClientID stands in the brokers' logs and quotas. Default "lull".
	ClientID string
	// Client is used in place of the four fields above, and never closed.
	Client *kafka.Client
	// Writer is used in place of Client, and never closed. The producer takes its address,
	// transport and balancer, and its topic and compression as defaults. It does its own batching,
	// so the writer's timer, retries, statistics and callback play no part. A writer that is
	// asynchronous, does not wait for all replicas or is blind to keys is refused.
	Writer *kafka.Writer

	// Topic must exist.
	Topic string
	// Compression is the codec of each batch: [kafka.Gzip], Snappy, Lz4 or Zstd. Default none.
	Compression kafka.Compression
	// MaxBytes bounds a batch, and so a message, before compression. Leave room for framing within the
	// broker's limit. Default 1,000,000.
	MaxBytes int
	// Timeout bounds the writing of one batch. Default 10 s.
	Timeout time.Duration
}

// New returns a producer, and registers it with the root. Start-up fails if the cluster cannot be
// reached or lacks the topic.
func New(root *supervisor.Root, cfg Config) *producer.Producer {
	var check settings.Check
	s := &sender{}
	if w := cfg.Writer; w != nil {
		check.Require(cfg.Client == nil, "Client and Writer are both set: give one")
		check.Require(!w.Async, "Writer is asynchronous, so it would not report a lost message: unset Async")
		check.Require(w.RequiredAcks == kafka.RequireAll, "Writer.RequiredAcks is %v: set it to kafka.RequireAll", w.RequiredAcks)
		check.Require(w.Balancer != nil && kafkaclient.FollowsKeys(w.Balancer),
			"Writer.Balancer is blind to keys, so it would not keep their order: set it to kafka.Murmur2Balancer{}")
		cfg.Client, s.balancer = &kafka.Client{Addr: w.Addr, Transport: w.Transport}, w.Balancer
		cfg.Topic, cfg.Compression = cmp.Or(cfg.Topic, w.Topic), cmp.Or(cfg.Compression, w.Compression)
	}
	check.Require(cfg.Topic != "", "Topic is empty")
	check.Require(cfg.Compression == 0 || cfg.Compression.Codec() != nil, "Compression is %d, which is no codec", cfg.Compression)
	settings.Default(&check, "MaxBytes", &cfg.MaxBytes, 1_000_000)
	settings.Default(&check, "Timeout", &cfg.Timeout, 10*time.Second)

	name, topics := "kafka producer "+cfg.Topic, []string{cfg.Topic}
	s.cfg = cfg
	s.client = kafkaclient.New(root, name, kafkaclient.Config{
		Brokers: cfg.Brokers, TLS: cfg.TLS, SASL: cfg.SASL, ClientID: cfg.ClientID, Client: cfg.Client,
	}, topics, &check)
	return producer.New(root, producer.Broker{
		Name: name, System: "kafka", Destination: cfg.Topic, Validate: check.Err,
		Open: func(ctx context.Context) error {
			_, err := s.client.Reach(ctx, cfg.Timeout, topics)
			return err
		},
	}, resources.WriterConfig[producer.Message]{Write: s.write, MaxBytes: cfg.MaxBytes, Timeout: cfg.Timeout})
}
