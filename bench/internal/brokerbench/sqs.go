package brokerbench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/sqsintake"
	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/producer/sqsproducer"
	"github.com/lull-go/lull/supervisor"
)

const (
	sqsVariable              = "LULL_TEST_MOTO"
	sqsBacklog               = 1200
	sqsRequests bench.Metric = "requests_per_message"
)

// SQS returns the workload on SQS. It uses the emulator at $LULL_TEST_MOTO, with fake credentials.
func SQS() []bench.Workload {
	return []bench.Workload{{
		Name: "sqs-backlog", About: "a FIFO queue with a backlog, 1,000 keys, an empty handler", Runs: 1,
		Engines: []string{bench.Lull}, Targets: []bench.Target{{Metric: sqsRequests, Bound: 0.25}},
		Prepare: func(context.Context) (bench.Trial, error) {
			endpoint := os.Getenv(sqsVariable)
			if endpoint == "" {
				return bench.Trial{}, fmt.Errorf("%w: set %s to the address of an SQS emulator", bench.ErrSkipped, sqsVariable)
			}
			if !strings.Contains(endpoint, "://") {
				endpoint = "http://" + endpoint
			}
			cfg := aws.Config{Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", "")}
			return bench.Trial{
				Run:      func(ctx context.Context, _ string) (bench.Sample, error) { return sqsRun(ctx, cfg) },
				Settings: fmt.Sprintf("defaults; %d messages", sqsBacklog),
			}, nil
		},
	}}
}

// sqsRun fills a new queue, and counts a service's requests from its start to its stop.
func sqsRun(ctx context.Context, cfg aws.Config) (sample bench.Sample, err error) {
	filler := supervisor.New(supervisor.Config{})
	defer func() { _, _ = filler.Force() }() // it has nothing left to write
	admin := sqs.NewFromConfig(awsclient.Own(filler, cfg))
	queue, err := admin.CreateQueue(ctx, &sqs.CreateQueueInput{
		QueueName: aws.String("lull-bench-" + rand.Text() + ".fifo"), Attributes: map[string]string{"FifoQueue": "true"},
	})
	if err != nil {
		return sample, err
	}
	defer func() {
		_, deleteErr := admin.DeleteQueue(context.WithoutCancel(ctx), &sqs.DeleteQueueInput{QueueUrl: queue.QueueUrl})
		err = errors.Join(err, deleteErr)
	}()
	if err := sqsFill(ctx, filler, sqsproducer.Config{Client: admin, Queue: *queue.QueueUrl, Senders: 1}); err != nil {
		return sample, err
	}

	var requests atomic.Int64
	attach := func(root *supervisor.Root, route intake.Route) {
		client := sqs.NewFromConfig(awsclient.Own(root, cfg), sqs.WithAPIOptions(countRequests(&requests)))
		sqsintake.New(root, sqsintake.Config{Client: client, Queue: *queue.QueueUrl}, route)
	}
	t := newHandler(0)
	if err := withService(ctx, attach, t, func(*supervisor.Root) error { return t.Await(ctx, sqsBacklog) }); err != nil {
		return sample, err
	}
	return bench.Sample{Figures: bench.Figures{sqsRequests: float64(requests.Load()) / sqsBacklog}, Faults: t.Faults(sqsBacklog)}, nil
}

func sqsFill(ctx context.Context, root *supervisor.Root, cfg sqsproducer.Config) error {
	publisher, results := sqsproducer.New(root, cfg), make(chan error, sqsBacklog)
	if err := root.Start(ctx); err != nil {
		return err
	}
	for _, m := range numberedMessages(0, sqsBacklog) {
		if err := publisher.Submit(ctx, m, func(err error) { results <- err }); err != nil {
			return err
		}
	}
	for range sqsBacklog {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// countRequests counts every request that is sent, the SDK's retries included.
func countRequests(count *atomic.Int64) func(*middleware.Stack) error {
	return func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("count",
			func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
				count.Add(1)
				return next.HandleDeserialize(ctx, in)
			}), middleware.After)
	}
}
