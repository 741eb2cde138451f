// Package sqswire is what the SQS intake and producer agree on: how a queue is found, and how a
// key, a value and headers travel in a message.
package sqswire

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lull-go/lull/internal/settings"
)

// The limits of SQS.
const (
	MaxEntries    = 10      // in a batch
	MaxBytes      = 1 << 20 // of a message, and of a batch
	maxAttributes = 10
	maxIDLength   = 128
)

// DefaultKeyAttribute holds the key of a message on a standard queue.
const DefaultKeyAttribute = "key"

// Finder is the part of a client that finds a queue.
type Finder interface {
	GetQueueUrl(context.Context, *sqs.GetQueueUrlInput, ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error)
	GetQueueAttributes(context.Context, *sqs.GetQueueAttributesInput, ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error)
}

// Queue is a queue as it was configured.
type Queue struct {
	// Address is its name or its URL.
	Address string
	// KeyAttribute holds a message's key, unless the queue is FIFO.
	KeyAttribute string
}

// Name returns the queue's name, which unlike its URL does not tell the account.
func (q Queue) Name() string { return path.Base(q.Address) }

// FIFO reports whether the queue keeps each message group in order.
func (q Queue) FIFO() bool { return strings.HasSuffix(q.Name(), ".fifo") }

// Check records the mistakes in a Config's Client, Queue and KeyAttribute.
func (q Queue) Check(check *settings.Check, client Finder) {
	check.Require(client != nil, "Client is nil")
	check.Require(q.Address != "", "Queue is empty: give the queue's name or URL")
	check.Require(!strings.HasPrefix(q.Address, "arn:"), "Queue is an ARN: give the queue's name or URL")
	check.Require(q.KeyAttribute == "" || isAttributeName(q.KeyAttribute), "KeyAttribute is %q, which cannot name an SQS attribute", q.KeyAttribute)
}

// Find returns the queue's URL, once SQS has confirmed that the queue exists.
func (q Queue) Find(ctx context.Context, client Finder) (url string, err error) {
	if strings.Contains(q.Address, "://") {
		url = q.Address
		_, err = client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
			QueueUrl: &url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameQueueArn},
		})
	} else {
		var found *sqs.GetQueueUrlOutput
		if found, err = client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.Address}); err == nil {
			url = aws.ToString(found.QueueUrl)
		}
	}
	if err != nil {
		return "", fmt.Errorf("find the queue %s: %w", q.Name(), err)
	}
	return url, nil
}
