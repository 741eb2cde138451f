package cwmetrics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/lull-go/lull/resources/cwmetrics"
	"github.com/lull-go/lull/supervisor"
)

// service stands in for cloudwatch.NewFromConfig(awsclient.Own(root, cfg)).
type service func(context.Context, *cloudwatch.PutMetricDataInput) error

func (s service) PutMetricData(ctx context.Context, in *cloudwatch.PutMetricDataInput, _ ...func(*cloudwatch.Options)) (*cloudwatch.PutMetricDataOutput, error) {
	return &cloudwatch.PutMetricDataOutput{}, s(ctx, in)
}

func Example() {
	client := service(func(_ context.Context, in *cloudwatch.PutMetricDataInput) error {
		fmt.Println(*in.Namespace, *in.MetricData[0].MetricName, *in.MetricData[0].Value)
		return nil
	})
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{})
	metrics := cwmetrics.New(root, cwmetrics.Config{Client: client, Namespace: "Shop"})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	err := metrics.Record("Orders", 3, types.StandardUnitCount, cwmetrics.Dimension{Name: "Region", Value: "north"})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := root.Stop(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: Shop Orders 3
}
