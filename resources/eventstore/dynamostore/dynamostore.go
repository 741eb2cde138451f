// Package dynamostore keeps events and snapshots in one Amazon DynamoDB table, which several
// processes can share. DynamoDB has no order across keys, so the store has no log to subscribe to.
package dynamostore

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// Client is the part of [dynamodb.Client] that a store uses.
type Client interface {
	DescribeTable(context.Context, *dynamodb.DescribeTableInput, ...func(*dynamodb.Options)) (*dynamodb.DescribeTableOutput, error)
	CreateTable(context.Context, *dynamodb.CreateTableInput, ...func(*dynamodb.Options)) (*dynamodb.CreateTableOutput, error)
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
	BatchGetItem(context.Context, *dynamodb.BatchGetItemInput, ...func(*dynamodb.Options)) (*dynamodb.BatchGetItemOutput, error)
	Query(context.Context, *dynamodb.QueryInput, ...func(*dynamodb.Options)) (*dynamodb.QueryOutput, error)
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
	TransactWriteItems(context.Context, *dynamodb.TransactWriteItemsInput, ...func(*dynamodb.Options)) (*dynamodb.TransactWriteItemsOutput, error)
}

// Config holds a store's settings. Both are required.
type Config struct {
	// Client is never closed by the store. See package awsclient for one that the runtime owns.
	Client Client
	// Table is created during start-up, with on-demand billing, if it does not exist.
	Table string
}

var limits = eventstore.Limits{
	// An item holds 400 KiB, names included.
	RecordBytes:   384 << 10,
	SnapshotBytes: 384 << 10,
	// A transaction holds 100 items and 4 MiB. It needs the stream's head, and two for each record.
	AppendRecords: 49,
	BatchBytes:    3 << 20,
	BatchAppends:  16,
	Lanes:         8,
}

// New returns a store and registers it with the root. Mistakes in the configuration come back from
// the root's Start.
func New(root *supervisor.Root, cfg Config) eventstore.Store {
	var check settings.Check
	check.Require(cfg.Client != nil, "Client is nil")
	check.Require(cfg.Table != "", "Table is empty")
	d, name := &driver{client: cfg.Client, table: cfg.Table}, "dynamodb "+cfg.Table
	resources.Add(root, resources.Resource{Name: name, Validate: check.Err, Open: d.open})
	return eventstore.New(root, name, d, limits)
}

// driver is an [eventstore.Driver].
type driver struct {
	client Client
	table  string
}
