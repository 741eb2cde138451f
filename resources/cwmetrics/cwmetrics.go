// Package cwmetrics sends custom metrics to CloudWatch in batches, through a bounded buffer that a
// runtime flushes after its data. Recording a value never waits for the network.
package cwmetrics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/resources/internal/spool"
	"github.com/lull-go/lull/supervisor"
)

// Client is the part of [cloudwatch.Client] that a buffer uses.
type Client interface {
	PutMetricData(context.Context, *cloudwatch.PutMetricDataInput, ...func(*cloudwatch.Options)) (*cloudwatch.PutMetricDataOutput, error)
}

// Config holds a buffer's settings. It needs Client and Namespace.
type Config struct {
	// Client is never closed.
	Client Client
	// Namespace holds the metrics. It must not begin with "AWS/".
	Namespace string
	// Dimensions are added to every value. Default none.
	Dimensions []Dimension
	// Buffer bounds the values that wait, and says when they are sent.
	Buffer buffering.Config
}

// Buffer holds values on their way to one namespace. It is safe for concurrent use.
type Buffer struct {
	cfg   Config
	spool *spool.Spool[datum]
}

// New returns a buffer, and registers it with the root. Start-up makes no request, so a missing
// permission shows as a warning in the root's log.
func New(root *supervisor.Root, cfg Config) *Buffer {
	var check settings.Check
	check.Require(cfg.Client != nil, "Client is nil")
	check.Add("", checkName("Namespace", cfg.Namespace))
	check.Require(!strings.HasPrefix(cfg.Namespace, "AWS/"), "Namespace is %q: those under AWS/ are reserved", cfg.Namespace)
	check.Add("Dimensions: ", checkDimensions(cfg.Dimensions))
	cfg.Dimensions = slices.Clone(cfg.Dimensions)
	b := &Buffer{cfg, spool.New("cloudwatch metrics "+cfg.Namespace, cfg.Buffer, limits, &check)}
	b.spool.Attach(root, spool.Sink[datum]{Send: b.put, Logger: root.Logger()}, nil)
	return b
}

// Record buffers one value of a metric, stamped with the present time. The unit may be empty.
//
// It refuses what the service would, because one bad value fails a whole request. Once the last
// flush has begun it returns [supervisor.ErrStopping].
func (b *Buffer) Record(name string, value float64, unit types.StandardUnit, dimensions ...Dimension) error {
	d := datum{name, value, unit, slices.Concat(b.cfg.Dimensions, dimensions), time.Now()}
	err := d.check()
	if err == nil && !b.spool.Add(d) {
		err = supervisor.ErrStopping
	}
	if err != nil {
		return fmt.Errorf("record metric %.255q: %w", name, err)
	}
	return nil
}

// Close runs the last flush now, and leaves none for the runtime's stop. It returns the error that
// [buffering.Config.FailStop] would give the stop, or that of ctx if that ends the flush.
func (b *Buffer) Close(ctx context.Context) error { return b.spool.Close(ctx) }

func (b *Buffer) put(ctx context.Context, batch []datum) (refused int, err error) {
	in := &cloudwatch.PutMetricDataInput{Namespace: &b.cfg.Namespace, MetricData: make([]types.MetricDatum, len(batch))}
	for i, d := range batch {
		in.MetricData[i] = d.wire()
	}
	_, err = b.cfg.Client.PutMetricData(ctx, in)
	if errors.As(err, new(*types.InvalidParameterValueException)) || errors.As(err, new(*types.InvalidParameterCombinationException)) {
		return len(batch), err
	}
	return 0, err
}
