package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/intake/sqsintake"
	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// relayName is stored with the checkpoint of --publish.
const relayName = "events"

type brokerFlags struct {
	Kafka   []string `placeholder:"BROKERS" help:"Kafka's brokers, as host:port with commas between."`
	Topic   string   `placeholder:"T" help:"Kafka topic to take commands from."`
	Publish string   `placeholder:"TOPIC" help:"Kafka topic to publish the accounts' events to."`
	Redis   string   `and:"redis" placeholder:"ADDR" help:"Redis server, as host:port or a URL."`
	Stream  string   `and:"redis" placeholder:"S" help:"Redis stream to take commands from."`
	SQS     *url.URL `name:"sqs" placeholder:"QUEUE_URL" help:"SQS FIFO queue to take commands from. The region and credentials come from the AWS environment."`
	Group   string   `default:"ledger" placeholder:"G" help:"Consumer group on Kafka and Redis (default: ${default})."`
}

func (f *brokerFlags) check() error {
	switch {
	case (len(f.Kafka) > 0) != (f.Topic != "" || f.Publish != ""):
		return errors.New("--kafka must be used together with --topic, --publish or both")
	case f.Topic != "" && f.Topic == f.Publish:
		return errors.New("--publish must not be the --topic that commands come from")
	case f.SQS != nil && (f.SQS.Host == "" || f.SQS.Scheme != "https" && f.SQS.Scheme != "http"):
		return errors.New("--sqs must be a queue's URL, beginning with https:// or http://")
	}
	return nil
}

// connect wires the accounts to each broker that the flags name.
func (f *brokerFlags) connect(ctx context.Context, root *supervisor.Root, store eventstore.LogStore, accounts *Accounts) error {
	if f.Publish != "" {
		events := kafkaproducer.New(root, kafkaproducer.Config{Brokers: f.Kafka, Topic: f.Publish})
		relay.New(root, relayName, store, events, accounts.Name())
	}
	commands := intake.To(accounts, decodeCommand)
	if f.Topic != "" {
		kafkaintake.New(root, kafkaintake.Config{Brokers: f.Kafka, Topics: []string{f.Topic}, Group: f.Group}, commands)
	}
	if f.Redis != "" {
		redisintake.New(root, redisintake.Config{Addr: f.Redis, Streams: []string{f.Stream}, Group: f.Group}, commands)
	}
	if f.SQS != nil {
		aws, err := config.LoadDefaultConfig(ctx)
		if err != nil {
			return fmt.Errorf("read the AWS environment: %w", err)
		}
		client := sqs.NewFromConfig(awsclient.Own(root, aws), func(o *sqs.Options) {
			o.BaseEndpoint = new(f.SQS.Scheme + "://" + f.SQS.Host)
		})
		sqsintake.New(root, sqsintake.Config{Client: client, Queue: f.SQS.String()}, commands)
	}
	return nil
}

// decodeCommand reads a broker's record. An error sends it to the dead letters, unless its type is
// unknown: a newer release may know that, so the record waits, and its account's later ones too.
func decodeCommand(r *intake.Record) (Command, error) {
	c, err := intake.JSON[Command](r)
	switch {
	case c.Type != "" && c.Type != Deposit && c.Type != Withdraw:
		return c, fmt.Errorf("%w: %w", policy.ErrUnknownType, errOperation)
	case err != nil:
		return c, err
	case c.Type == "":
		return c, errOperation
	}
	return c, checkAmount(c.Amount)
}
