//go:build integration

package main

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/intake/sqsintake"
	"github.com/lull-go/lull/integration/chaos/setup"
	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/dynamostore"
	"github.com/lull-go/lull/resources/eventstore/mongostore"
	"github.com/lull-go/lull/resources/eventstore/redisstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/resources/producer/redisproducer"
)

func (s *service) openStore() eventstore.Store {
	switch s.Store {
	case "postgres":
		return sqlstore.OpenPostgres(s.root, "postgres://postgres@"+s.StoreAddr+"/postgres?sslmode=disable")
	case "redis":
		return redisstore.Open(s.root, "redis://"+s.StoreAddr)
	case "mongodb": // with a direct connection, the address that the replica set advertises is not used
		return mongostore.Open(s.root, "mongodb://"+s.StoreAddr+"/"+setup.Database+"?directConnection=true")
	default:
		client := dynamodb.NewFromConfig(awsclient.Own(s.root, setup.AWS(s.StoreAddr)))
		return dynamostore.New(s.root, dynamostore.Config{Client: client, Table: setup.Table})
	}
}

func (s *service) consume(route intake.Route) {
	lease := s.brisk(2 * time.Second)
	common := intake.Config{DrainTimeout: lease, Backoff: s.backoff()}
	switch s.Broker {
	case "kafka":
		kafkaintake.New(s.root, kafkaintake.Config{
			Brokers: []string{s.BrokerAddr}, Topics: []string{setup.Commands}, Group: setup.Group,
			SessionTimeout: lease, RequestTimeout: lease, Intake: common,
		}, route)
	case "redis":
		var streams []string
		for part := range setup.Parts {
			streams = append(streams, setup.Stream(part))
		}
		redisintake.New(s.root, redisintake.Config{Addr: s.BrokerAddr, Streams: streams, Group: setup.Group, SessionTimeout: lease, Intake: common}, route)
	default:
		client := sqs.NewFromConfig(awsclient.Own(s.root, setup.AWS(s.BrokerAddr)))
		sqsintake.New(s.root, sqsintake.Config{Client: client, Queue: setup.Queue, Visibility: lease, Wait: lease / 2, Intake: common}, route)
	}
}

func (s *service) publisher() relay.Publisher {
	if s.Broker == "redis" {
		return redisproducer.New(s.root, redisproducer.Config{Addr: s.BrokerAddr, Streams: []string{setup.Events}})
	}
	return kafkaproducer.New(s.root, kafkaproducer.Config{Brokers: []string{s.BrokerAddr}, Topic: setup.Events, Timeout: s.brisk(2 * time.Second)})
}
