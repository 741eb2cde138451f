//go:build integration

package cloudwatch_test

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/schemas"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/resources/cwlogs"
	"github.com/lull-go/lull/resources/cwmetrics"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

const patience = time.Minute

func TestOnMoto(t *testing.T) {
	moto := servers.Moto(t).Config
	t.Run("the last line and value of a drain arrive", func(t *testing.T) { drain(t, moto) })
	t.Run("a stalled endpoint warns by default", func(t *testing.T) { stalled(t, moto, false, nil) })
	t.Run("a stalled endpoint fails the stop if asked to", func(t *testing.T) { stalled(t, moto, true, shutdown.ErrLost) })
	t.Run("a missing group fails start-up", func(t *testing.T) {
		root, _ := runtime(moto, cwlogs.Config{Group: servers.Name()})
		require.ErrorContains(t, root.Start(t.Context()), "the log group must exist")
	})
}

// runtime returns a root that logs to CloudWatch, and the configuration of its owned clients.
func runtime(endpoint aws.Config, cfg cwlogs.Config) (*supervisor.Root, aws.Config) {
	cfg.Stream, cfg.Buffer.Interval = "main", time.Hour
	logs := cwlogs.New(cfg)
	root := supervisor.New(supervisor.Config{Logger: slog.New(logs.Handler(nil)), StartTimeout: patience, StopTimeout: 2 * patience})
	owned := awsclient.Own(root, endpoint)
	logs.Attach(root, cloudwatchlogs.NewFromConfig(owned))
	return root, owned
}

func newGroup(t *testing.T, moto aws.Config) string {
	group := servers.Name()
	_, err := cloudwatchlogs.NewFromConfig(moto).CreateLogGroup(t.Context(), &cloudwatchlogs.CreateLogGroupInput{LogGroupName: &group})
	require.NoError(t, err)
	return group
}

func messages(t *testing.T, moto aws.Config, group string) (all []string) {
	out, err := cloudwatchlogs.NewFromConfig(moto).GetLogEvents(t.Context(), &cloudwatchlogs.GetLogEventsInput{
		LogGroupName: &group, LogStreamName: new("main"), StartFromHead: new(true),
	})
	require.NoError(t, err)
	for _, e := range out.Events {
		var record struct{ Msg string }
		require.NoError(t, json.Unmarshal([]byte(*e.Message), &record))
		all = append(all, record.Msg)
	}
	return all
}

// metricsClient speaks the one form of the protocol that moto understands.
func metricsClient(cfg aws.Config) *cloudwatch.Client {
	return cloudwatch.NewFromConfig(cfg, func(o *cloudwatch.Options) {
		o.Protocol, o.DisableRequestCompression = awsjson.New10(schemas.GraniteServiceVersion20100801), true
	})
}

type handler func(n int) error

func (h handler) Receive(_ context.Context, n int) (struct{}, error) { return struct{}{}, h(n) }

func drain(t *testing.T, moto aws.Config) {
	group := newGroup(t, moto)
	root, owned := runtime(moto, cwlogs.Config{Group: group, Buffer: buffering.Config{FailStop: true, FlushTimeout: patience}})
	metrics := cwmetrics.New(root, cwmetrics.Config{
		Client: metricsClient(owned), Namespace: group,
		Buffer: buffering.Config{FailStop: true, Interval: time.Hour, FlushTimeout: patience},
	})
	stopping := make(chan struct{})
	root.Add(supervisor.Component{Name: "source", Suspend: func(context.Context) error { close(stopping); return nil }})
	kind := actors.New(root, "order", func(string) handler {
		return func(n int) error {
			<-stopping
			root.Logger().Info(strconv.Itoa(n))
			return metrics.Record("Handled", 1, types.StandardUnitCount)
		}
	}, actors.Config{})
	require.NoError(t, root.Start(t.Context()))
	var want []string
	for n := range 50 {
		require.NoError(t, kind.Tell(t.Context(), "key", n))
		want = append(want, strconv.Itoa(n))
	}
	_, err := root.Stop(t.Context())
	require.NoError(t, err)

	require.Equal(t, want, messages(t, moto, group))
	out, err := metricsClient(moto).GetMetricStatistics(t.Context(), &cloudwatch.GetMetricStatisticsInput{
		Namespace: &group, MetricName: new("Handled"), Statistics: []types.Statistic{types.StatisticSum},
		StartTime: new(time.Now().Add(-time.Hour)), EndTime: new(time.Now().Add(time.Hour)), Period: new(int32(3600)),
	})
	require.NoError(t, err)
	sum := 0.0
	for _, point := range out.Datapoints {
		sum += *point.Sum
	}
	require.EqualValues(t, len(want), sum)
}

// stalling returns an endpoint that passes requests on to moto until stall is set, and then takes
// them and never answers.
func stalling(t *testing.T, moto aws.Config, stall *atomic.Bool) aws.Config {
	target, err := url.Parse(*moto.BaseEndpoint)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !stall.Load() {
			proxy.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	moto.BaseEndpoint = &server.URL
	return moto
}

// lines is a writer that passes on each write.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func stalled(t *testing.T, moto aws.Config, failStop bool, want error) {
	var stall atomic.Bool
	group, results, warnings := newGroup(t, moto), make(chan buffering.Result, 1), make(lines, 16)
	root, owned := runtime(stalling(t, moto, &stall), cwlogs.Config{
		Group: group, Fallback: warnings,
		Buffer: buffering.Config{
			FailStop: failStop, MaxPending: 10, FlushTimeout: 500 * time.Millisecond,
			Observer: func(r buffering.Result) { results <- r },
		},
	})
	require.NoError(t, root.Start(t.Context()))
	stall.Store(true)
	for range 25 {
		root.Logger().Info("stuck")
	}
	report, err := root.Stop(t.Context())
	require.ErrorIs(t, err, want)
	require.Equal(t, want == nil, report.Outcome == shutdown.Clean)
	require.Contains(t, report.String(), "timeout, with 10 pending and 15 dropped")

	result := <-results
	require.ErrorIs(t, result.Err, context.DeadlineExceeded)
	require.Equal(t, buffering.Result{Outcome: buffering.Timeout, Err: result.Err, Pending: 10, Dropped: 15}, result)
	require.Contains(t, <-warnings, `"pending":10,"dropped":15`)
	_, err = cloudwatchlogs.NewFromConfig(owned).DescribeLogGroups(t.Context(), nil)
	require.ErrorIs(t, err, awsclient.ErrClosed)
	require.Empty(t, messages(t, moto, group))
}
