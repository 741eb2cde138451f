package dynamostore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/dynamostore"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	root := supervisor.New(supervisor.Config{})
	client := dynamodb.NewFromConfig(awsclient.Own(root, cfg))
	store := dynamostore.New(root, dynamostore.Config{Client: client, Table: "events"})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	records, err := store.Load(ctx, eventstore.Stream{Kind: "account", Key: "alice"}, 0, 100)
	fmt.Println(len(records), err)
	fmt.Println(root.Stop(ctx))
}
