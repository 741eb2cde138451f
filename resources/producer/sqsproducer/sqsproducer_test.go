package sqsproducer_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/internal/sqsfake"
	"github.com/lull-go/lull/internal/sqswire"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/resources/producer/sqsproducer"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

type rig struct {
	*sqsfake.Queue
	*producer.Producer
	t *testing.T
}

func start(t *testing.T, name string, wrap ...func(*sqsfake.Queue) sqsproducer.Client) rig {
	q, root := sqsfake.New(t, name), supervisor.New(supervisor.Config{})
	cfg := sqsproducer.Config{Client: q, Queue: name, Senders: 1}
	for _, w := range wrap {
		cfg.Client = w(q)
	}
	p := sqsproducer.New(root, cfg)
	require.NoError(t, root.Start(context.Background()))
	t.Cleanup(func() {
		_, err := root.Stop(context.Background())
		require.NoError(t, err)
	})
	return rig{q, p, t}
}

// together submits values, each under its first letter as the key, behind a request in flight, so
// that they form batches. It returns their results.
func (r rig) together(values ...string) []error {
	r.Latency = time.Millisecond
	results := make([]error, 1+len(values))
	var pending sync.WaitGroup
	for i, value := range append([]string{"-"}, values...) {
		pending.Add(1)
		require.NoError(r.t, r.Submit(context.Background(), producer.Message{Key: value[:1], Value: []byte(value)}, func(err error) {
			results[i] = err
			pending.Done()
		}))
		synctest.Wait()
	}
	pending.Wait()
	return results[1:]
}

func (r rig) stored() (bodies []string) {
	for _, m := range r.Messages()[1:] {
		bodies = append(bodies, *m.MessageBody)
	}
	return bodies
}

// last decodes the newest message as an intake would.
func (r rig) last(t require.TestingT) producer.Message {
	messages := r.Messages()
	m := messages[len(messages)-1]
	decoded, err := sqswire.Queue{Address: r.URL(), KeyAttribute: "key"}.Decode(types.Message{
		Body: m.MessageBody, MessageAttributes: m.MessageAttributes, Attributes: map[string]string{"MessageGroupId": aws.ToString(m.MessageGroupId)},
	})
	require.NoError(t, err)
	return decoded
}

func TestStartNamesEachMistake(t *testing.T) {
	q := sqsfake.New(t, "orders")
	for want, cfg := range map[string]sqsproducer.Config{
		"Client is nil":        {Queue: "orders"},
		"Senders is -1":        {Client: q, Queue: "orders", Senders: -1},
		"find the queue other": {Client: q, Queue: "other"},
	} {
		root := supervisor.New(supervisor.Config{})
		sqsproducer.New(root, cfg)
		require.ErrorContains(t, root.Start(context.Background()), want)
	}
}

func TestAnOrdinaryMessageIsReadableByAnyClient(t *testing.T) {
	r := start(t, "orders")
	m := producer.Message{Key: "a b", Value: []byte("Zürich"), ID: "7", Headers: []actors.Header{{Name: "tenant", Value: []byte("acme")}}}
	require.NoError(t, r.Publish(context.Background(), m))
	stored, attributes := r.Messages()[0], map[string]string{}
	for name, a := range stored.MessageAttributes {
		attributes[name] = *a.StringValue
	}
	require.Equal(t, "Zürich", *stored.MessageBody)
	require.Equal(t, map[string]string{"key": "a b", "tenant": "acme", "message-id": "7"}, attributes)
}

func TestAnyKeyValueAndHeadersSurviveWithinTheLimitsOfSQS(t *testing.T) {
	awkward := rapid.SampledFrom([]string{"", "key", "lull-envelope", "AWS.x", "a..b", ".a", "a b", "a\n", "\uffff", "-", "a", strings.Repeat("n", 257)})
	text := rapid.OneOf(awkward, rapid.String(), rapid.StringMatching(`[a-z]{1,3}`), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	byName := func(headers []actors.Header) map[string][]string {
		values := map[string][]string{}
		for _, h := range headers {
			values[h.Name] = append(values[h.Name], string(h.Value))
		}
		delete(values, producer.IDHeader)
		return values
	}
	for _, name := range []string{"orders", "orders.fifo"} {
		r := start(t, name)
		rapid.Check(t, func(t *rapid.T) {
			m := producer.Message{Key: text.Draw(t, "key"), Value: []byte(text.Draw(t, "value"))}
			for range rapid.IntRange(0, 40).Draw(t, "headers") {
				m.Headers = append(m.Headers, actors.Header{Name: text.Draw(t, "name"), Value: []byte(text.Draw(t, "header"))})
			}
			require.NoError(t, r.Publish(context.Background(), m))
			got := r.last(t)
			require.Equal(t, m.Key, got.Key)
			require.Equal(t, string(m.Value), string(got.Value))
			require.Equal(t, byName(m.Headers), byName(got.Headers))
		})
	}
}

func TestADeadLetterIsStoredWhateverItHolds(t *testing.T) {
	r := start(t, "failed.fifo")
	letter := actors.DeadLetter{Error: "broken", Origin: actors.Origin{ID: "7", Key: "Zürich", Payload: []byte{0, 0xff}}}
	for i := range 10 {
		letter.Headers = append(letter.Headers, actors.Header{Name: "h" + strconv.Itoa(i), Value: []byte("v")})
	}
	require.NoError(t, r.DeadLetters().Put(context.Background(), letter))
	got := r.last(t)
	require.Equal(t, letter.Key, got.Key)
	require.Equal(t, letter.Payload, got.Value)
	require.Subset(t, got.Headers, letter.Headers)
	require.Contains(t, *r.Messages()[0].MessageAttributes[producer.DeadLetterHeader].StringValue, "broken")
}

func TestOnlyATrueRepeatIsDeduplicated(t *testing.T) {
	r := start(t, "orders.fifo")
	for _, m := range []producer.Message{
		{ID: "7", Key: "a", Value: []byte("x")},
		{ID: "7", Key: "a", Value: []byte("x")},
		{ID: "7", Key: "a", Value: []byte("x"), Headers: []actors.Header{{Name: "traceparent", Value: []byte("another")}}},
		{ID: "8", Key: "a", Value: []byte("x")},
		{ID: "7", Key: "b", Value: []byte("x")},
		{ID: "7", Key: "a", Value: []byte("y")},
		{ID: "7", Key: "a", Value: []byte("x"), Headers: []actors.Header{{Name: producer.DeadLetterHeader, Value: []byte("{}")}}},
	} {
		require.NoError(t, r.Publish(context.Background(), m))
	}
	require.Len(t, r.Messages(), 5)
}

func TestBatchesAreFullAndInOrder(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := start(t, "orders.fifo")
		var values []string
		for i := range 100 {
			values = append(values, "A"+strconv.Itoa(i))
		}
		require.NoError(t, errors.Join(r.together(values...)...))
		require.Equal(t, values, r.stored())
		require.Len(t, r.Batches(sqsfake.Send), 1+10)
	})
}

func TestEncodingThatOutgrowsABatchSplitsItAndOneThatOutgrowsAMessageIsRefused(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := start(t, "orders")
		binary := string(bytes.Repeat([]byte{0}, 900_000))
		results := r.together(binary[:450_000], binary[:450_000], binary, "A1")
		require.ErrorIs(t, results[2], resources.ErrTooLarge)
		require.ErrorIs(t, results[2], policy.ErrMalformed)
		require.NoError(t, errors.Join(slices.Delete(results, 2, 3)...))
		require.Len(t, r.stored(), 3)
	})
}

func TestAFailedEntryIsRetriedAloneUnlessItsGroupHasMovedOn(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := start(t, "orders.fifo")
		failures := map[string]int{"A1": 1, "B1": 1, "B2": 1, "D1": 9}
		r.Entry = func(_ sqsfake.Op, body string) string {
			if failures[body]--; failures[body] >= 0 {
				return "InternalError"
			}
			return ""
		}
		results := r.together("A1", "A2", "B1", "B2", "C1", "D1")
		require.Equal(t, []string{"A2", "C1", "B1", "B2"}, r.stored())
		require.NoError(t, errors.Join(results[1:5]...))
		for _, err := range []error{results[0], results[5]} {
			require.ErrorIs(t, err, resources.ErrNotWritten)
			require.ErrorIs(t, err, policy.ErrUnavailable)
		}
	})
}

// picky refuses a whole request for one of its messages.
type picky struct{ *sqsfake.Queue }

func (p picky) SendMessageBatch(ctx context.Context, in *sqs.SendMessageBatchInput, _ ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error) {
	if slices.ContainsFunc(in.Entries, func(e types.SendMessageBatchRequestEntry) bool { return *e.MessageBody == "B1" }) {
		return nil, &types.InvalidMessageContents{}
	}
	return p.Queue.SendMessageBatch(ctx, in)
}

func TestAMessageThatSQSRefusesFailsNoOther(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		r := start(t, "orders", func(q *sqsfake.Queue) sqsproducer.Client { return picky{q} })
		r.Entry = func(_ sqsfake.Op, body string) string { return map[string]string{"C1": "InvalidParameterValue"}[body] }
		results := r.together("A1", "B1", "C1", "A2")
		require.Equal(t, []string{"A1", "A2"}, r.stored())
		require.NoError(t, errors.Join(results[0], results[3]))
		for _, err := range results[1:3] {
			require.ErrorIs(t, err, resources.ErrNotWritten)
			require.ErrorIs(t, err, policy.ErrMalformed)
		}
	})
}

func TestALostAnswerIsAnUnknownOutcome(t *testing.T) {
	r := start(t, "orders")
	r.Request = func(context.Context, sqsfake.Op) error { return errors.New("connection reset") }
	err := r.Publish(context.Background(), producer.Message{Value: []byte("x")})
	require.ErrorIs(t, err, resources.ErrOutcomeUnknown)
	require.ErrorIs(t, err, policy.ErrUnavailable)
}
