package telemetry_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/membus"
	"github.com/lull-go/lull/intake/sqsintake"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/internal/sqsfake"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/sqsproducer"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestAHundredThousandKeysAddNoSeries(t *testing.T) {
	r := newRig(t)
	var handled sync.WaitGroup
	kind := newKind(r.root, "account", func(context.Context, string) error { handled.Done(); return nil })
	r.start()
	send := func(from, to int) []string {
		handled.Add(to - from)
		for n := from; n < to; n++ {
			key := private + strconv.Itoa(n)
			if n%100 != 99 {
				require.NoError(t, kind.Tell(r.ctx, key, private))
				continue
			}
			_, err := kind.Ask(r.ctx, key, private)
			require.NoError(t, err)
		}
		handled.Wait()
		return slices.Sorted(maps.Keys(r.collect()))
	}

	few := send(0, 2000)
	assert.Equal(t, few, send(2000, 102_000))
	r.stop()
	got := r.collect()
	assert.Equal(t, 102_000, got.sum("lull.kind.finished", "lull.kind=account"))
	assert.Equal(t, 1020, got.sum("messaging.process.duration"), "every Ask is timed")
	assert.Greater(t, got.sum("lull.kind.tell.duration"), 100)
	assert.Less(t, got.sum("lull.kind.tell.duration"), 5000, "plain Tells are timed by sample")
	assert.Empty(t, r.spans.Ended(), "a message that is in no trace gets no span")
	r.requireDiscreet(private)
}

func TestFailuresAreCountedByClassAndARejectionIsNone(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t)
		cause := errors.New(private)
		results := map[string]error{
			"": actors.Reject(cause), "_OTHER": cause, "unavailable": policy.Unavailable(cause),
			"malformed": policy.Malformed(cause), "timeout": context.DeadlineExceeded, "panic": nil,
		}
		kind := newKind(r.root, "account", func(_ context.Context, class string) error {
			if class == "panic" {
				panic(private)
			}
			return results[class]
		})
		r.start()
		ctx, _ := r.tracers.Tracer("test").Start(r.ctx, "caller")
		for class := range results {
			_, err := kind.Ask(ctx, private, class)
			require.Error(t, err)
			ended := r.spans.Ended()
			assert.Equal(t, class, ended[len(ended)-1].Status().Description)
			if class != "" {
				assert.Equal(t, 1, r.collect().sum("messaging.process.duration", "error.type="+class), class)
			}
		}
		got := r.collect()
		assert.Equal(t, len(results), got.sum("messaging.process.duration", "lull.kind=account"))
		assert.Equal(t, 1, got.sum("lull.kind.restarts"))
		assert.Equal(t, 1, got.sum("lull.events", "lull.component=account", "lull.directive=restart"))
		r.requireDiscreet(private)
		r.stop()
	})
}

func TestAParkedKeyShowsWithTheRoomThatItTakes(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t)
		bus := membus.New(r.root, "jobs", intake.To(newKind(r.root, "job", succeed), intake.JSON[string]), membus.Config{})
		r.start()
		for _, value := range []string{`"fine"`, private, `"behind"`} {
			require.NoError(t, bus.Publish(r.ctx, producer.Message{Key: private, Value: []byte(value)}))
		}
		synctest.Wait()

		got := r.collect()
		assert.Equal(t, 1, got.sum("lull.kind.failing"))
		assert.Equal(t, 2, got.sum("lull.kind.queued"))
		assert.Equal(t, 2, got.sum("lull.intake.held", "lull.intake=bus jobs"))
		assert.Equal(t, 3, got.sum("messaging.client.consumed.messages"))
		assert.Equal(t, 1, got.sum("lull.intake.settled", "lull.outcome=acknowledged"))
		assert.Equal(t, 1, got.sum("lull.intake.decode.failures", "error.type=malformed"))
		assert.Equal(t, 1, got.sum("lull.events", "lull.directive=park"))
		assert.Equal(t, -1, got.sum("lull.intake.lag"), "a source that cannot tell reports none")
		require.Len(t, r.spans.Ended(), 1)
		assert.False(t, r.spans.Ended()[0].Parent().IsValid(), "a record with no trace begins one")
		r.requireDiscreet(private)

		_, _ = r.root.Force()
		got = r.collect()
		assert.Equal(t, 2, got.sum("lull.stop.messages", "lull.outcome=lost"))
		assert.Equal(t, 0, got.sum("lull.stop.duration", "lull.outcome=forced"))
	})
}

func TestAStopReportsItsFlushesAndItsDuration(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t)
		out := producer.New(r.root, producer.Broker{Name: "slow"}, resources.WriterConfig[producer.Message]{
			MaxItems: 1,
			Write: func(_ context.Context, batch []producer.Message, results []error) error {
				if time.Sleep(time.Second); batch[0].Key == private {
					results[0] = policy.Malformed(errors.New(private))
				}
				return nil
			},
		})
		r.start()
		for _, key := range []string{"a", private, "b"} {
			require.NoError(t, out.Submit(r.ctx, producer.Message{Key: key}, func(error) {}))
		}
		got := r.collect()
		assert.Equal(t, 3, got.sum("lull.writer.pending", "lull.writer=slow"))
		assert.Equal(t, 1, got.sum("lull.phase", "lull.phase=running"))
		assert.Equal(t, -1, got.sum("lull.stop.duration"))

		r.stop()
		got = r.collect()
		assert.Equal(t, -1, got.sum("lull.phase", "lull.phase=running"))
		assert.Equal(t, 3, got.sum("lull.stop.duration", "lull.outcome=clean"))
		assert.Equal(t, 3, got.sum("lull.writer.flush.duration"))
		for _, name := range []string{"lull.writer.items", "messaging.client.sent.messages"} {
			assert.Equal(t, 3, got.sum(name), name)
			assert.Equal(t, 1, got.sum(name, "error.type=malformed"), name)
		}
		assert.Len(t, r.spans.Ended(), 3)
		r.requireDiscreet(private)
	})
}

func TestAQueueIsKnownByItsNameAndNeverByItsURL(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r, queue := newRig(t), sqsfake.New(t, "jobs.fifo")
		out := sqsproducer.New(r.root, sqsproducer.Config{Client: queue, Queue: queue.URL()})
		sqsintake.New(r.root, sqsintake.Config{Client: queue, Queue: queue.URL()}, intake.To(newKind(r.root, "job", succeed), intake.JSON[string]))
		r.start()
		require.NoError(t, out.Publish(r.ctx, producer.Message{Key: private, Value: []byte(strconv.Quote(private))}))
		time.Sleep(5 * time.Second)

		for _, name := range []string{"messaging.client.sent.messages", "messaging.client.consumed.messages"} {
			assert.Equal(t, 1, r.collect().sum(name, "messaging.system.name=aws.sqs", "messaging.destination.name=jobs.fifo"), name)
		}
		assert.Len(t, r.spans.Ended(), 2)
		r.requireDiscreet(strings.TrimSuffix(queue.URL(), "/jobs.fifo"))
		r.requireDiscreet(private)
		r.stop()
	})
}

func TestGlobalsAreNeitherUsedNorChanged(t *testing.T) {
	global, own := newProviders(t), newProviders(t)
	otel.SetMeterProvider(global.meters)
	otel.SetTracerProvider(global.tracers)
	for _, cfg := range []supervisor.Config{{}, {MeterProvider: own.meters}, {TracerProvider: own.tracers}} {
		own.root = kafkatest.Root(t, cfg)
		bus := membus.New(own.root, "jobs", intake.To(newKind(own.root, "job", succeed), intake.JSON[string]), membus.Config{})
		own.start()
		require.NoError(t, bus.Publish(own.ctx, producer.Message{Key: "k", Value: []byte(`""`)}))
		own.stop()
	}
	assert.Equal(t, 1, own.collect().sum("messaging.process.duration"))
	assert.Len(t, own.spans.Ended(), 1)

	assert.Empty(t, global.collect())
	assert.Empty(t, global.spans.Started())
	assert.Same(t, global.meters, otel.GetMeterProvider())
	assert.Same(t, global.tracers, otel.GetTracerProvider())
	assert.Empty(t, otel.GetTextMapPropagator().Fields())
}
