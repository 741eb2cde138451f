// Package scrape gives the examples a Prometheus endpoint.
package scrape

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/lull-go/lull/supervisor"
)

// Metrics gives cfg a meter provider, and returns a mux that serves its metrics at /metrics. The
// provider has no goroutine and buffers nothing, so it needs no shutting down.
func Metrics(cfg *supervisor.Config) (*http.ServeMux, error) {
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry))
	if err != nil {
		return nil, err
	}
	cfg.MeterProvider = metric.NewMeterProvider(metric.WithReader(reader))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux, nil
}
