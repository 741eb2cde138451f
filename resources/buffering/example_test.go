package buffering_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"

	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/resources/cwmetrics"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// down stands in for a service that cannot be reached.
type down struct{}

func (down) PutMetricData(context.Context, *cloudwatch.PutMetricDataInput, ...func(*cloudwatch.Options)) (*cloudwatch.PutMetricDataOutput, error) {
	return nil, errors.New("no route to host")
}

// A service that bills by its metrics makes their loss an error of the stop.
func Example() {
	root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})
	metrics := cwmetrics.New(root, cwmetrics.Config{
		Client: down{}, Namespace: "Shop", Buffer: buffering.Config{FailStop: true},
	})

	ctx := context.Background()
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}
	if err := metrics.Record("Orders", 3, "Count"); err != nil {
		log.Fatal(err)
	}
	_, err := root.Stop(ctx)
	fmt.Println(errors.Is(err, shutdown.ErrLost))
	// Output: true
}
