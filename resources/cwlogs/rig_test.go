package cwlogs_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/resources/cwlogs"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}

var errBroken = errors.New("broken")

// fault sees the number of a request, from 1, before the service stores it.
type fault func(ctx context.Context, request int) error

func stall(ctx context.Context, _ int) error {
	<-ctx.Done()
	return ctx.Err()
}

// rig is a runtime that logs to a fake service, which holds each request to the documented limits.
type rig struct {
	*supervisor.Root
	t      require.TestingT
	buffer *cwlogs.Buffer

	mu        sync.Mutex
	fault     fault
	createErr error
	rejected  *types.RejectedLogEventsInfo
	exists    bool
	requests  int
	stored    []string
	fallback  strings.Builder
	results   []buffering.Result
	journal   []string
}

func newRig(t require.TestingT, cfg buffering.Config) *rig {
	r := &rig{t: t}
	if cfg.Observer == nil {
		cfg.Observer = func(result buffering.Result) {
			r.with(func() { r.results, r.journal = append(r.results, result), append(r.journal, "observer") })
		}
	}
	r.buffer = cwlogs.New(cwlogs.Config{Group: "shop", Stream: "one", Buffer: cfg, Fallback: r})
	r.Root = supervisor.New(supervisor.Config{Logger: slog.New(r.buffer.Handler(nil)), QuietPeriod: supervisor.NoQuietPeriod})
	resources.Add(r.Root, resources.Resource{Name: "client", Close: func(context.Context) error {
		r.with(func() { r.journal = append(r.journal, "client closed") })
		return nil
	}})
	r.buffer.Attach(r.Root, r)
	return r
}

func bubble(t *testing.T, cfg buffering.Config, test func(*testing.T, *rig)) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, cfg)
		defer r.end()
		test(t, r)
	})
}

func (r *rig) end() {
	_, _ = r.Force()
	time.Sleep(time.Hour)
}

func (r *rig) with(fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fn()
}

func (r *rig) start(f fault) {
	r.with(func() { r.fault = f })
	require.NoError(r.t, r.Start(context.Background()))
}

func (r *rig) stop() (shutdown.Report, error) { return r.Stop(context.Background()) }

func numbers(from, to int) (lines []string) {
	for i := from; i < to; i++ {
		lines = append(lines, strconv.Itoa(i))
	}
	return lines
}

func (r *rig) log(lines ...string) {
	for _, line := range lines {
		r.Logger().Info(line)
	}
}

// messages returns the message of each line that has been stored.
func (r *rig) messages() (messages []string) {
	synctest.Wait()
	r.with(func() {
		for _, line := range r.stored {
			var record struct{ Msg string }
			require.NoError(r.t, json.Unmarshal([]byte(line), &record))
			messages = append(messages, record.Msg)
		}
	})
	return messages
}

// result returns the one thing that the observer was told, and apart from it, its error.
func (r *rig) result() (result buffering.Result, err error) {
	r.with(func() {
		require.Len(r.t, r.results, 1)
		result = r.results[0]
	})
	err, result.Err = result.Err, nil
	return result, err
}

func (r *rig) told(want buffering.Result) {
	got, err := r.result()
	require.ErrorIs(r.t, err, want.Err)
	want.Err = nil
	require.Equal(r.t, want, got)
}

func (r *rig) Write(p []byte) (n int, err error) {
	r.with(func() { n, err = r.fallback.Write(p) })
	return n, err
}

func (r *rig) CreateLogStream(context.Context, *cloudwatchlogs.CreateLogStreamInput, ...func(*cloudwatchlogs.Options)) (_ *cloudwatchlogs.CreateLogStreamOutput, err error) {
	r.with(func() {
		if err = r.createErr; r.exists {
			err = &types.ResourceAlreadyExistsException{}
		}
		r.exists = r.createErr == nil
	})
	return &cloudwatchlogs.CreateLogStreamOutput{}, err
}

func (r *rig) PutLogEvents(ctx context.Context, in *cloudwatchlogs.PutLogEventsInput, _ ...func(*cloudwatchlogs.Options)) (*cloudwatchlogs.PutLogEventsOutput, error) {
	events, bytes := in.LogEvents, 0
	var lines []string
	for _, e := range events {
		bytes += len(*e.Message) + 26
		assert.True(r.t, utf8.ValidString(*e.Message) && *e.Message != "" && len(*e.Message)+26 <= 1_000_000)
		lines = append(lines, *e.Message)
	}
	assert.LessOrEqual(r.t, bytes, 1_048_576)
	assert.LessOrEqual(r.t, len(events), 10_000)
	assert.True(r.t, slices.IsSortedFunc(events, func(a, b types.InputLogEvent) int { return cmp.Compare(*a.Timestamp, *b.Timestamp) }))
	assert.LessOrEqual(r.t, *events[len(events)-1].Timestamp-*events[0].Timestamp, (24 * time.Hour).Milliseconds())

	r.mu.Lock()
	r.requests++
	request, f, exists := r.requests, r.fault, r.exists
	r.mu.Unlock()
	if !exists {
		return nil, &types.ResourceNotFoundException{}
	}
	if f != nil {
		if err := f(ctx, request); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored = append(r.stored, lines...)
	return &cloudwatchlogs.PutLogEventsOutput{RejectedLogEventsInfo: r.rejected}, nil
}
