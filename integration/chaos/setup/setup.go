//go:build integration

// Package setup is what the harness and its service agree on.
package setup

import (
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/lull-go/lull/integration/chaos/check"
)

// The names of things on the servers, which are private to one run.
const (
	Kind     = "tally"
	Group    = "tallies"
	Commands = "commands"
	Events   = "events"
	Queue    = Commands + ".fifo"
	Database = "chaos"
	Table    = "tally-table"
)

// Parts is the number of partitions or streams.
const Parts = 6

// Stream names one of the Redis streams of commands.
func Stream(part int) string { return Commands + "-" + strconv.Itoa(part) }

// Config is the service's one argument, as JSON.
type Config struct {
	Node   int
	Listen string
	// Broker is kafka, redis or sqs, and Store is postgres, redis, mongodb or dynamodb.
	Broker, BrokerAddr string
	Store, StoreAddr   string
	// Journal is a file that gets a line with each [Delivery].
	Journal string
	// Projection is a file that gets a line with each event, from a store with a log but no SQL.
	Projection string
	// Brisk shortens leases, sessions and timeouts, so that a fault of a few seconds outlasts them.
	Brisk bool
}

// Delivery says that a command has reached a process's handler.
type Delivery struct {
	check.Ref
	Node int
}

// AWS returns a configuration with fake credentials, for an emulator at a host and port.
func AWS(addr string) aws.Config {
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: new("http://" + addr),
		Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", ""),
	}
}
