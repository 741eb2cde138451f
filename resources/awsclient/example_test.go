package awsclient_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/supervisor"
)

// local stands in for config.LoadDefaultConfig.
func local(endpoint string) aws.Config {
	return aws.Config{Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("fake", "fake", "")}
}

func Example() {
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{})
	cfg := awsclient.Own(root, local("http://127.0.0.1:4566"))
	queues := sqs.NewFromConfig(cfg) // and dynamodb.NewFromConfig(cfg), and so on

	_, err := root.Stop(ctx)
	fmt.Println(err)
	_, err = queues.ListQueues(ctx, nil)
	fmt.Println(errors.Is(err, awsclient.ErrClosed))
	// Output:
	// <nil>
	// true
}
