package intaketest

import (
	"context"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/resources/producer"
)

func prepareThenStart(r *trial) {
	messages := r.compose([]string{"a", "b", "a"})
	var early history
	s := r.start(release{prepared: func() error {
		err := r.send(messages...)
		time.Sleep(glance)
		early = r.history(began)
		return err
	}})
	require.Empty(r, early, "records were handled before the start")
	r.awaitCount(ended, len(messages))
	r.finish(s)
}

func oldestFirst(r *trial) {
	r.publish(spread(12, 3)...)
	s := r.start(release{})
	r.awaitCount(ended, 12)
	r.finish(s)
}

func orderAndParallelism(r *trial) {
	const keys = 8
	together := make(latch)
	s := r.start(release{handle: together.wait})
	r.publish(spread(2*keys, keys)...)
	r.awaitCount(began, keys)
	for key, numbers := range r.history(began) {
		require.Equal(r, []int{0}, numbers, "only the first record of key %q may be running", key)
	}
	close(together)
	r.publish(spread(r.Traffic, keys)...)
	r.awaitCount(ended, r.published.size())
	r.finish(s)
}

func keyless(r *trial) {
	together := make(latch)
	s := r.start(release{handle: together.wait})
	messages := r.compose(spread(6, 6))
	for i := range messages {
		messages[i].Key = ""
	}
	require.NoError(r, r.send(messages...))
	r.awaitCount(began, len(messages))
	close(together)
	r.awaitCount(ended, len(messages))
	r.finish(s)
}

// withOrigins returns a handler that tells of each record's origin before it calls the next.
func withOrigins(next func(context.Context, note) error) (func(context.Context, note) error, chan actors.Origin) {
	origins := make(chan actors.Origin, 16)
	return func(ctx context.Context, n note) error {
		origin, _ := actors.OriginOf(ctx)
		select {
		case origins <- origin:
		default:
		}
		return next(ctx, n)
	}, origins
}

func headersAndOrigin(r *trial) {
	handle, origins := withOrigins(slowly(0))
	s := r.start(release{handle: handle})
	messages := r.compose([]string{"a", "a"})
	messages[0].Headers = []actors.Header{{Name: "tenant", Value: []byte("Zürich & co")}, {Name: producer.IDHeader, Value: []byte("id-1")}}
	require.NoError(r, r.send(messages...))
	r.awaitCount(ended, 2)

	first, second := <-origins, <-origins
	require.Equal(r, "a", first.Key)
	require.Equal(r, messages[0].Value, first.Payload)
	require.Equal(r, "Zürich & co", first.Header("tenant"))
	require.Empty(r, second.Header("tenant"))
	require.Equal(r, "id-1", first.ID)
	require.NotContains(r, []string{"", first.ID}, second.ID)
	require.NotEqual(r, first.Source, second.Source, "a source must name one record")
	r.finish(s)
}

func boundedInRecords(r *trial) {
	const most = 4
	bounded(r, intake.Config{MaxRecords: most}, "", most*r.Parts)
}

func boundedInBytes(r *trial) {
	const most, size = 4, 1024
	bounded(r, intake.Config{MaxBytes: most * size}, strings.Repeat("x", size), most+r.Parts)
}

// bounded holds every handler, on keys of their own, and counts how many begin.
func bounded(r *trial, cfg intake.Config, padding string, most int) {
	held := make(latch)
	s := r.start(release{handle: held.wait, intake: cfg})
	var messages []producer.Message
	for _, key := range spread(3*most, 3*most) {
		messages = append(messages, r.next(key, padding))
	}
	sent := make(chan error, 1)
	go func() { sent <- r.send(messages...) }() // a bounded topic makes it wait
	r.awaitCount(began, 1)
	time.Sleep(glance)
	require.LessOrEqual(r, r.history(began).size(), most, "more records were handed over than demand allows")
	close(held)
	require.NoError(r, <-sent)
	r.awaitCount(ended, len(messages))
	r.finish(s)
}
