package telemetry

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

var knownMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
	http.MethodDelete, http.MethodConnect, http.MethodOptions, http.MethodTrace,
}

// Request is an HTTP request that is being served.
type Request struct {
	t      *Telemetry
	ctx    context.Context
	span   trace.Span // or nil
	name   string
	labels []attribute.KeyValue
	began  time.Time
}

// Request begins a request, in the trace that its headers name. Its path may hold a key, and is
// left out.
func (t *Telemetry) Request(r *http.Request) (context.Context, *Request) {
	if t == nil {
		return r.Context(), nil
	}
	name, method, scheme := "HTTP", semconv.HTTPRequestMethodOther, "http"
	if slices.Contains(knownMethods, r.Method) {
		name, method = r.Method, semconv.HTTPRequestMethodKey.String(r.Method)
	}
	if r.TLS != nil {
		scheme = "https"
	}
	q := &Request{t: t, ctx: r.Context(), name: name, labels: []attribute.KeyValue{method, semconv.URLScheme(scheme)}, began: time.Now()}
	if t.tracer != nil {
		caller := propagation.TraceContext{}.Extract(q.ctx, propagation.HeaderCarrier(r.Header))
		q.ctx, q.span = t.tracer.Start(caller, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(q.labels...))
	}
	return q.ctx, q
}

// End ends a request that a ServeMux matched with pattern, if any. A status of 0 means a panic.
func (q *Request) End(pattern string, status int) {
	if q == nil {
		return
	}
	// When a ServeMux redirects a CONNECT, it gives the client's path as the pattern.
	if slash := strings.IndexByte(pattern, '/'); slash >= 0 && q.name != http.MethodConnect {
		q.name += " " + pattern[slash:]
		q.labels = append(q.labels, semconv.HTTPRoute(pattern[slash:]))
	}
	class := semconv.ErrorTypeKey.String("panic")
	if status != 0 {
		class = semconv.ErrorTypeKey.String(strconv.Itoa(status))
		q.labels = append(q.labels, semconv.HTTPResponseStatusCode(status))
	}
	failed := status == 0 || status >= http.StatusInternalServerError
	if failed {
		q.labels = append(q.labels, class)
	}
	if label(q.labels...).time(q.ctx, q.t.request, q.began); q.span == nil {
		return
	}
	q.span.SetName(q.name)
	if q.span.SetAttributes(q.labels...); failed {
		fail(q.span, class)
	}
	q.span.End()
}
