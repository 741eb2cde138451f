package telemetry_test

import (
	"context"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
)

const callerTrace, callerSpan = "0123456789abcdef0123456789abcdef", "0123456789abcdef"

type step string

var echo = aggregate.Behavior[step, step, step]{
	Decide: func(_ aggregate.Meta, _, command step) ([]step, error) { return []step{command}, nil },
	Evolve: func(_, event step) step { return event },
	Events: []step{""},
}

func (r *rig) serve(mux *http.ServeMux) *httpintake.Intake {
	return httpintake.New(r.root, &http.Server{Addr: "127.0.0.1:0", Handler: mux})
}

// request returns the status, or 0 if there was no answer. It follows no redirect.
func (r *rig) request(api *httpintake.Intake, method, path string) int {
	request, err := http.NewRequestWithContext(r.ctx, method, "http://"+api.Addr().String()+path, nil)
	require.NoError(r, err)
	request.Header.Set("traceparent", "00-"+callerTrace+"-"+callerSpan+"-01")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	require.NoError(r, response.Body.Close())
	return response.StatusCode
}

func TestOneTraceRunsFromHTTPThroughAnAggregateASagaAndKafkaToAConsumer(t *testing.T) {
	brokers := kafkatest.Cluster(t, 1).ListenAddrs()
	r := newRig(t)
	store := memstore.New(r.root)
	orders := aggregate.New(r.root, "order", store, echo)
	saga.New(r.root, "shipment", store, saga.Behavior[step, step, step]{
		Behavior: echo,
		React:    func(*saga.Reaction[step], aggregate.Recorded[step]) {},
		Triggers: []saga.Trigger[step]{saga.On(orders, func(e aggregate.Recorded[step]) (string, step) { return e.Key, e.Event })},
	})
	relay.New(r.root, "out", store, kafkaproducer.New(r.root, kafkaproducer.Config{Brokers: brokers, Topic: kafkatest.Topic}), "shipment")
	consumed := make(chan trace.SpanContext, 1)
	mailer := newKind(r.root, "mailer", func(ctx context.Context, _ string) error {
		consumed <- trace.SpanContextFromContext(ctx)
		return nil
	})
	kafkaintake.New(r.root, kafkaintake.Config{Brokers: brokers, Topics: []string{kafkatest.Topic}, Group: "mail"}, intake.To(mailer, intake.JSON[string]))
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/{id}", func(_ http.ResponseWriter, request *http.Request) {
		_, err := orders.Ask(request.Context(), request.PathValue("id"), private)
		assert.NoError(t, err)
	})
	api := r.serve(mux)
	r.start()

	require.Equal(t, http.StatusOK, r.request(api, http.MethodPost, "/orders/"+private))
	var at trace.SpanContext
	select {
	case at = <-consumed:
	case <-r.ctx.Done():
		t.Fatal("nothing was consumed")
	}
	running := r.collect()
	r.stop()

	spans := r.spans.Ended()
	var path []string
	for at.SpanID().String() != callerSpan {
		i := slices.IndexFunc(spans, func(s sdk.ReadOnlySpan) bool { return s.SpanContext().SpanID() == at.SpanID() })
		require.GreaterOrEqual(t, i, 0, "the trace breaks before %q", path)
		assert.Equal(t, callerTrace, spans[i].SpanContext().TraceID().String())
		if path == nil {
			assert.Contains(t, describe(spans[i].Attributes()), "|messaging.system.name=kafka|messaging.destination.name=orders|")
		}
		path, at = slices.Insert(path, 0, spans[i].SpanKind().String()+": "+spans[i].Name()), spans[i].Parent()
	}
	assert.Equal(t, []string{
		"server: POST /orders/{id}", "consumer: process order", "consumer: process shipment", "producer: send orders", "consumer: process mailer",
	}, path)
	assert.Len(t, spans, len(path), "there is no stray span")

	assert.Equal(t, 0, running.sum("lull.intake.lag", "lull.part=kafka orders/0"))
	assert.GreaterOrEqual(t, running.sum("lull.subscription.lag", "lull.intake=saga shipment"), 0)
	got, kafka := r.collect(), "messaging.system.name=kafka"
	assert.Equal(t, 1, got.sum("messaging.client.sent.messages", kafka, "messaging.destination.name=orders"))
	assert.Equal(t, 1, got.sum("messaging.client.consumed.messages", kafka, "messaging.consumer.group.name=mail"))
	for _, operation := range []string{"send", "poll", "ack"} {
		assert.Positive(t, got.sum("messaging.client.operation.duration", kafka, "messaging.operation.name="+operation), operation)
	}
	r.requireDiscreet(private)
	r.requireDiscreet("127.0.0.1")
}

func TestARequestIsKnownByItsRouteAndNeverByWhatTheClientWrote(t *testing.T) {
	r := newRig(t)
	mux := http.NewServeMux()
	mux.HandleFunc("/busy/{id}/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	mux.HandleFunc("/panic", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	api := r.serve(mux)
	r.start()
	assert.Equal(t, http.StatusServiceUnavailable, r.request(api, private, "/busy/"+private+"/"))
	assert.Equal(t, http.StatusTemporaryRedirect, r.request(api, http.MethodGet, "/busy/"+private))
	assert.Equal(t, http.StatusTemporaryRedirect, r.request(api, http.MethodConnect, "/busy/"+private))
	assert.Equal(t, http.StatusNotFound, r.request(api, http.MethodGet, "/"+private))
	assert.Zero(t, r.request(api, http.MethodGet, "/panic"))
	assert.Equal(t, http.StatusOK, r.request(api, http.MethodGet, "/readyz"))
	r.stop()

	got := r.collect()
	const name = "http.server.request.duration"
	assert.Equal(t, 5, got.sum(name), "probes are left out")
	assert.Equal(t, 1, got.sum(name, "http.request.method=_OTHER", "http.route=/busy/{id}/", "error.type=503"))
	assert.Equal(t, 1, got.sum(name, "http.response.status_code=404"))
	assert.Equal(t, 1, got.sum(name, "error.type=panic"))
	assert.Len(t, r.spans.Ended(), 5)
	r.requireDiscreet(private)
}
