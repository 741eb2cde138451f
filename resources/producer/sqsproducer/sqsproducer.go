// Package sqsproducer publishes to an Amazon SQS queue, ten messages to a request.
//
// A message's value is the body and its headers are attributes. Its key is the message group on a
// FIFO queue, and an attribute on a standard one. What SQS cannot carry as it is, such as a binary
// value or an eleventh header, is encoded, and package sqsintake restores it. So only its size can
// keep a message, or a dead letter, out of a queue.
package sqsproducer

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/sqswire"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// Client is the part of [sqs.Client] that a producer uses.
type Client interface {
	GetQueueUrl(context.Context, *sqs.GetQueueUrlInput, ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error)
	GetQueueAttributes(context.Context, *sqs.GetQueueAttributesInput, ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error)
	SendMessageBatch(context.Context, *sqs.SendMessageBatchInput, ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error)
}

// Config holds a producer's settings. Client and Queue are required.
type Config struct {
	// Client is never closed by the producer. See package awsclient for one that the runtime owns.
	Client Client
	// Queue is the queue's name or URL. Start-up fails if it does not exist.
	Queue string
	// KeyAttribute is the attribute that holds the key on a standard queue. Default "key".
	KeyAttribute string
	// Senders is how many requests may be in flight. Each key keeps to one sender. Default 8.
	Senders int
}

// New returns a producer and registers it with the root. Mistakes in the configuration come back
// from the root's Start.
func New(root *supervisor.Root, cfg Config) *producer.Producer {
	s := &sender{
		client: cfg.Client,
		queue:  sqswire.Queue{Address: cfg.Queue, KeyAttribute: cmp.Or(cfg.KeyAttribute, sqswire.DefaultKeyAttribute)},
	}
	var check settings.Check
	s.queue.Check(&check, cfg.Client)
	settings.Default(&check, "Senders", &cfg.Senders, 8)

	return producer.New(root, producer.Broker{
		Name: "sqs producer " + s.queue.Name(), System: "aws.sqs", Destination: s.queue.Name(), Validate: check.Err,
		Open: func(ctx context.Context) (err error) {
			s.url, err = s.queue.Find(ctx, s.client)
			return err
		},
	}, resources.WriterConfig[producer.Message]{
		Write: s.write, Lanes: cfg.Senders, MaxItems: sqswire.MaxEntries, MaxBytes: sqswire.MaxBytes,
	})
}
