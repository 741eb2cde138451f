package intake_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// countedQueue counts the times that it is served.
type countedQueue struct {
	queue
	served atomic.Int32
}

func (q *countedQueue) Serve(ctx context.Context, feed *intake.Feed) error {
	q.served.Add(1)
	return q.queue.Serve(ctx, feed)
}

func TestAnIntakeInAGroupRestartsWithItsSiblingAndReadsOn(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})
		meters := actors.New(root, "meter", func(string) actors.Func[float64, struct{}] {
			return func(context.Context, float64) (struct{}, error) { return struct{}{}, nil }
		}, actors.Config{})
		group := supervisor.NewGroup(root, "feeds", supervisor.GroupConfig{Strategy: policy.OneForAll})
		crash := make(chan error)
		group.Add(supervisor.Worker{Name: "sibling", Run: func(ctx context.Context) error {
			select {
			case err := <-crash:
				return err
			case <-ctx.Done():
				return nil
			}
		}})
		source := &countedQueue{queue: queue{make(chan intake.Record), make(chan int64, 1)}}
		intake.New(root, source, intake.To(meters, intake.JSON[float64]), intake.Config{Supervisor: group})
		require.NoError(t, root.Start(t.Context()))

		synctest.Wait()
		crash <- errors.New("crash")
		time.Sleep(time.Second)
		source.records <- intake.Record{Key: "boiler", Value: []byte("1"), Offset: 7}
		assert.EqualValues(t, 7, <-source.acknowledged)
		assert.EqualValues(t, 2, source.served.Load())
		_, err := root.Stop(t.Context())
		require.NoError(t, err)
	})
}
