package cwmetrics_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/resources/cwmetrics"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a runtime whose service holds each request to the documented limits.
type rig struct {
	*supervisor.Root
	*cwmetrics.Buffer
	fault  func(context.Context) error
	stored []types.MetricDatum
	result buffering.Result
	log    strings.Builder
}

func bubble(t *testing.T, cfg cwmetrics.Config, test func(*testing.T, *rig)) {
	fakeclock.Test(t, func(t *testing.T) {
		r := new(rig)
		r.Root = supervisor.New(supervisor.Config{Logger: slog.New(slog.NewTextHandler(&r.log, nil))})
		cfg.Namespace, cfg.Buffer.Observer = "Shop", func(result buffering.Result) { r.result = result }
		cfg.Client = service(func(ctx context.Context, in *cloudwatch.PutMetricDataInput) error {
			body, err := json.Marshal(in)
			assert.NoError(t, err)
			assert.LessOrEqual(t, len(body), 1_000_000)
			assert.LessOrEqual(t, len(in.MetricData), 1000)
			if r.fault != nil {
				return r.fault(ctx)
			}
			r.stored = append(r.stored, in.MetricData...)
			return nil
		})
		r.Buffer = cwmetrics.New(r.Root, cfg)
		defer func() { _, _ = r.Force(); time.Sleep(time.Minute) }()
		test(t, r)
	})
}

func dimensions(n int, value string) (all []cwmetrics.Dimension) {
	for i := range n {
		all = append(all, cwmetrics.Dimension{Name: "d" + strconv.Itoa(i), Value: value})
	}
	return all
}

func TestValuesGoOutOnceInRequestsThatKeepToTheLimits(t *testing.T) {
	for n, each := range map[int][]cwmetrics.Dimension{2500: nil, 40: dimensions(30, strings.Repeat(`"`, 1024))} {
		bubble(t, cwmetrics.Config{}, func(t *testing.T, r *rig) {
			for i := range n {
				require.NoError(t, r.Record("Orders", float64(i), "", each...))
			}
			require.NoError(t, r.Start(t.Context()))
			synctest.Wait()
			require.Len(t, r.stored, n)
			for i, d := range r.stored {
				require.EqualValues(t, i, *d.Value)
			}
		})
	}
}

func TestAValueRecordedByADataFlushArrivesWithItsTimeAndDimensions(t *testing.T) {
	bubble(t, cwmetrics.Config{Dimensions: dimensions(1, "all")}, func(t *testing.T, r *rig) {
		var at time.Time
		resources.Add(r.Root, resources.Resource{Name: "data", Flush: func(context.Context) error {
			time.Sleep(time.Second)
			at = time.Now()
			return r.Record("Flush", 1, types.StandardUnitSeconds, cwmetrics.Dimension{Name: "store", Value: "main"})
		}})
		require.NoError(t, r.Start(t.Context()))
		_, err := r.Stop(t.Context())
		require.NoError(t, err)
		require.Equal(t, []types.MetricDatum{{
			MetricName: new("Flush"), Value: new(1.0), Unit: types.StandardUnitSeconds, Timestamp: &at,
			Dimensions: []types.Dimension{{Name: new("d0"), Value: new("all")}, {Name: new("store"), Value: new("main")}},
		}}, r.stored)
		require.ErrorIs(t, r.Record("Late", 1, ""), supervisor.ErrStopping)
	})
}

func TestAValueThatTheServiceWouldRefuseIsRefusedAlone(t *testing.T) {
	bubble(t, cwmetrics.Config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.Record("Good", -0x1p360, ""))
		for want, err := range map[string]error{
			"value is NaN":       r.Record("m", math.NaN(), ""),
			"value is -Inf":      r.Record("m", math.Inf(-1), ""),
			"value is 1e+109":    r.Record("m", 1e109, ""),
			`unit "Furlongs"`:    r.Record("m", 1, "Furlongs"),
			"name must be 1 to":  r.Record(" ", 1, ""),
			"255 printable":      r.Record(strings.Repeat("m", 256), 1, ""),
			"31 dimensions":      r.Record("m", 1, "", dimensions(31, "v")...),
			"1 to 1024":          r.Record("m", 1, "", dimensions(1, strings.Repeat("v", 1025))...),
			"its value must be":  r.Record("m", 1, "", dimensions(1, "é")...),
			"begin with a colon": r.Record("m", 1, "", cwmetrics.Dimension{Name: ":d", Value: "v"}),
			"given twice":        r.Record("m", 1, "", append(dimensions(1, "a"), dimensions(1, "b")...)...),
		} {
			require.ErrorContains(t, err, want)
		}
		require.NoError(t, r.Close(t.Context()))
		require.Equal(t, buffering.Result{Outcome: buffering.Success, Sent: 1}, r.result)
	})
}

func TestAStalledServiceWarnsOrFailsTheStopAsAsked(t *testing.T) {
	for failStop, want := range map[bool]error{false: nil, true: shutdown.ErrLost} {
		bubble(t, cwmetrics.Config{Buffer: buffering.Config{FailStop: failStop, MaxPending: 2, FlushTimeout: time.Second}}, func(t *testing.T, r *rig) {
			r.fault = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
			require.NoError(t, r.Start(t.Context()))
			for range 5 {
				require.NoError(t, r.Record("Orders", 1, ""))
			}
			report, err := r.Stop(t.Context())
			require.ErrorIs(t, err, want)
			require.Less(t, report.Duration, 2*time.Second)
			require.Equal(t, buffering.Result{Outcome: buffering.Timeout, Err: r.result.Err, Pending: 2, Dropped: 3}, r.result)
			require.Contains(t, r.log.String(), "pending=2 dropped=3")
		})
	}
}

func TestARequestThatIsRefusedAsInvalidIsDroppedWithAWarning(t *testing.T) {
	bubble(t, cwmetrics.Config{}, func(t *testing.T, r *rig) {
		r.fault = func(context.Context) error { return &types.InvalidParameterValueException{Message: new("too old")} }
		require.NoError(t, r.Start(t.Context()))
		require.NoError(t, r.Record("Orders", 1, ""))
		time.Sleep(time.Minute)
		require.NoError(t, r.Close(t.Context()))
		require.Equal(t, buffering.Result{Outcome: buffering.Success, Dropped: 1}, r.result)
		require.Contains(t, r.log.String(), "too old")
	})
}

func TestMistakesComeBackFromStartByName(t *testing.T) {
	root := supervisor.New(supervisor.Config{})
	cwmetrics.New(root, cwmetrics.Config{Namespace: "AWS/EC2", Dimensions: dimensions(1, ""), Buffer: buffering.Config{MaxPending: -1}})
	cwmetrics.New(root, cwmetrics.Config{})
	err := root.Start(t.Context())
	for _, want := range []string{"Client is nil", "reserved", "Namespace must be", "Dimensions: ", "Buffer.MaxPending is"} {
		require.ErrorContains(t, err, want)
	}
}
