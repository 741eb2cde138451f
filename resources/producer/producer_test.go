package producer_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/traceparent"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start returns a producer whose broker answers with failure, and what it has been sent.
func start(t *testing.T, failure error) (*producer.Producer, chan producer.Message) {
	root, sent := supervisor.New(supervisor.Config{}), make(chan producer.Message, 8)
	p := producer.New(root, producer.Broker{Name: "test"}, resources.WriterConfig[producer.Message]{
		MaxBytes: 4096,
		Write: func(_ context.Context, batch []producer.Message, _ []error) error {
			for _, m := range batch {
				sent <- m
			}
			return failure
		},
	})
	require.NoError(t, root.Start(t.Context()))
	t.Cleanup(func() { _, _ = root.Force() })
	return p, sent
}

func header(name, value string) actors.Header { return actors.Header{Name: name, Value: []byte(value)} }

func TestEveryMessageHasOneIDHeader(t *testing.T) {
	p, sent := start(t, nil)
	given := []actors.Header{header(producer.IDHeader, "from-header")}
	var ids []string
	for _, m := range []producer.Message{{ID: "own", Headers: given}, {Headers: given}, {}, {}} {
		require.NoError(t, p.Publish(t.Context(), m))
		m = <-sent
		require.Equal(t, []actors.Header{header(producer.IDHeader, m.ID)}, m.Headers)
		ids = append(ids, m.ID)
	}
	require.Equal(t, []string{"own", "from-header"}, ids[:2])
	require.NotEqual(t, ids[2], ids[3])
	require.Equal(t, "from-header", string(given[0].Value), "the caller's headers must not change")
}

func TestTheTraceTravelsOnce(t *testing.T) {
	const parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	p, sent := start(t, nil)
	ctx := traceparent.Into(t.Context(), parent)
	require.NoError(t, p.Publish(ctx, producer.Stamp(ctx, producer.Message{ID: "1"})))
	require.ElementsMatch(t, []actors.Header{header(producer.IDHeader, "1"), header(traceparent.Header, parent)}, (<-sent).Headers)
}

func TestAFailureSaysWhetherARetryCouldHelp(t *testing.T) {
	p, _ := start(t, errors.New("connection reset"))
	result := make(chan error, 1)
	require.NoError(t, p.Submit(t.Context(), producer.Message{}, func(err error) { result <- err }))
	for _, err := range []error{<-result, p.Publish(t.Context(), producer.Message{})} {
		require.ErrorIs(t, err, policy.ErrUnavailable)
		require.ErrorIs(t, err, resources.ErrOutcomeUnknown)
	}
	err := p.Publish(t.Context(), producer.Message{Value: make([]byte, 4097)})
	require.ErrorIs(t, err, policy.ErrMalformed)
	require.ErrorIs(t, err, resources.ErrNotWritten)
	require.NotErrorIs(t, err, policy.ErrUnavailable)
}

func TestADeadLetterKeepsItsRecordAndSaysWhy(t *testing.T) {
	p, sent := start(t, nil)
	require.NoError(t, p.DeadLetters().Put(t.Context(), actors.DeadLetter{
		Kind: "order", Attempts: 5, Error: "x" + strings.Repeat("é", 4000),
		Origin: actors.Origin{
			ID: "id-1", Source: "orders/3@42", Intake: "kafka orders", Key: "a", Payload: []byte("{}"),
			Headers: []actors.Header{header("tenant", "acme"), header(producer.DeadLetterHeader, "an earlier death")},
		},
	}))
	m := <-sent
	require.Equal(t, []string{"a", "{}", "id-1"}, []string{m.Key, string(m.Value), m.ID})
	require.Len(t, m.Headers, 3)
	require.Contains(t, m.Headers, header("tenant", "acme"))

	type reason struct {
		Format, Attempts            int
		Kind, Source, Intake, Error string
	}
	var why reason
	require.NoError(t, json.Unmarshal([]byte(actors.Origin{Headers: m.Headers}.Header(producer.DeadLetterHeader)), &why))
	require.Equal(t, reason{1, 5, "order", "orders/3@42", "kafka orders", "x" + strings.Repeat("é", 1023)}, why)
}

func TestABrokerThatIsInvalidOrDoesNotOpenFailsTheStart(t *testing.T) {
	refused := errors.New("no such topic")
	for _, broker := range []producer.Broker{
		{Name: "orders", Validate: func() error { return refused }},
		{Name: "orders", Open: func(context.Context) error { return refused }},
	} {
		root := supervisor.New(supervisor.Config{})
		producer.New(root, broker, resources.WriterConfig[producer.Message]{
			Write: func(context.Context, []producer.Message, []error) error { return nil },
		})
		err := root.Start(t.Context())
		require.ErrorIs(t, err, refused)
		require.ErrorContains(t, err, "orders")
	}
}
