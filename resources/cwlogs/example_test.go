package cwlogs_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"

	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/resources/cwlogs"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	// These stand in for the service and for config.LoadDefaultConfig.
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer service.Close()
	cfg := aws.Config{Region: "us-east-1", BaseEndpoint: &service.URL, Credentials: credentials.NewStaticCredentialsProvider("fake", "fake", "")}

	logs := cwlogs.New(cwlogs.Config{
		Group:  "/shop/orders",
		Stream: "orders-1",
		Buffer: buffering.Config{
			Observer: func(r buffering.Result) { fmt.Println(r.Outcome, r.Sent, r.Pending, r.Dropped) },
		},
	})
	logger := slog.New(logs.Handler(nil))
	root := supervisor.New(supervisor.Config{Logger: logger})
	logs.Attach(root, cloudwatchlogs.NewFromConfig(awsclient.Own(root, cfg)))

	ctx := context.Background()
	if err := root.Start(ctx); err != nil {
		log.Panic(err)
	}
	logger.Info("order placed", "total", 12)
	if _, err := root.Stop(ctx); err != nil {
		log.Panic(err)
	}
	// Output: success 1 0 0
}
